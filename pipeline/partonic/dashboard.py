"""Adds the Partonic page to a scheduler's dashboard."""

from distributed import Scheduler, SchedulerPlugin
from tornado.ioloop import IOLoop

from partonic.progress import TOPIC


class Page(SchedulerPlugin):
    name = TOPIC
    idempotent = True

    async def start(self, scheduler: Scheduler) -> None:
        # Where the dashboard is turned off, the HTTP server is still there, and must not show results.
        if not scheduler.http_application.applications:
            return

        from distributed.dashboard.core import BokehApplication
        from distributed.dashboard.scheduler import template_variables

        from partonic.dashboard_page import make_document

        variables = template_variables(scheduler)
        application = BokehApplication({f"/{TOPIC}": make_document}, scheduler, "", variables)
        scheduler.http_application.add_application(application)
        application.initialize(IOLoop.current())
        application.start()
        variables["pages"].append(TOPIC)
