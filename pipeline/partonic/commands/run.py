"""`partonic run`."""

from argparse import ArgumentParser, Namespace

from partonic.commands import add_cluster_arguments, add_job_arguments, load_job


def add_arguments(parser: ArgumentParser) -> None:
    add_job_arguments(parser)
    add_cluster_arguments(parser)
    parser.add_argument("--quiet", "-q", action="store_true", help="show no progress")


def main(arguments: Namespace) -> None:
    job = load_job(arguments)

    from partonic.driver import run

    result = run(
        job,
        output=arguments.output,
        device=arguments.device,
        workers=arguments.workers,
        scheduler=arguments.scheduler,
        progress=not arguments.quiet,
    )
    print(result)
