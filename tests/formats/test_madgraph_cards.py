import re

import numpy as np
import pytest

from partonic import InputError, Job, import_cards, run
from pipeline_tools import card, partonic

PROC = """\
# The history that MadGraph writes
set group_subprocesses Auto
set gauge unitary
import model sm
define p = g u c d s u~ c~ d~ s~
define j = g u c d s u~ c~ d~ s~
define l+ = e+ mu+
generate p p > e+ \\
e- j @1
output mine -nojpeg
"""
RUN = """\
#*********************
  tag_1 = run_tag ! name of the run
  2000 = nevents ! Number of events
  7 = iseed
  1 = lpp1
  1 = lpp2
  6500.0 = ebeam1
  6500.0 = ebeam2
  nn23lo1 = pdlabel ! PDF set
  True = fixed_ren_scale
  True = fixed_fac_scale
  91.188 = scale
  30.0 = ptj
  60.0 = mmll
  120.0 = mmllmax
  {} = pt_min_pdg ! such as {6: 100}
  {'default': False} = mxx_only_part_antipart ! if True
                       ! and more
   = custom_fcts
  False = use_syst
  ['--mur=0.5,1,2', '--pdf=errorset'] = systematics_arguments
"""
CUTS = (
    *("pt(j) > 30", "abs(y(j)) < 5", "pt(l) > 10", "abs(y(l)) < 2.5"),
    *("dry(l, l) > 0.4", "dry(j, l) > 0.4", "60 < m(e+, e-) < 120"),
)


@pytest.fixture
def imported(tmp_path):
    def load(proc=PROC, run=RUN, param=None):
        for name, text in (("proc", proc), ("run", run), ("param", param or "")):
            (tmp_path / name).write_bytes(text.encode())
        return import_cards(tmp_path / "proc", tmp_path / "run", param and tmp_path / "param")

    return load


def settings(**values):
    return "".join(f"{value} = {name}\n" for name, value in values.items())


def test_the_job_gives_madgraphs_cross_section(imported, client, caplog):
    caplog.set_level("WARNING")  # A live cluster silences the handler.
    job = imported()
    assert (job.process, job.cuts, job.seed, job.events.count) == (("p p > e+ e- j",), CUTS, 7, 2000)
    assert (job.widths, job.scales.factorisation, job.labels) == ("s-channel", 91.188, {})
    assert "nn23lo1 becomes NNPDF23_lo_as_0130_qed" in caplog.text
    result = run(job.replace(events=None, integration={"relative_error": 3e-3}), client)
    # MadGraph 3.5.7 gives 128.07 +- 0.41 pb; its own grid of this PDF differs by up to 0.5%.
    assert abs(result.cross_section - 128.07) < 3 * np.hypot(0.41, result.error) + 0.005 * 128.07


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: re.sub(" +", "\t", text),
        lambda text: "\N{ZERO WIDTH NO-BREAK SPACE}" + text.rstrip(),
        lambda text: text.replace("6500.0", "6.5D3").replace("True", ".TRUE.").replace("2000", "2k"),
        lambda text: (
            text.replace("ptj", "PTJ").replace("nn23lo1", "'NN23LO1'").replace("generate", "Generate")
        ),
    ],
)
def test_cards_as_people_keep_them(imported, change):
    assert imported(change(PROC), change(RUN)) == imported()


def test_madgraphs_defaults(imported):
    job = imported("generate p p > t t~, t > b w+, t~ > b~ j j", settings(nevents=10))
    assert (job.scales.renormalisation, job.scales.factorisation) == ("clustering", "clustering")
    assert (job.cut_decays, job.resonance_window, job.cuts, job.variations.scales) == (False, 15, (), True)


def test_alpha_s_runs_as_in_madgraph(imported, client):
    job = imported("generate e+ e- > j j j", settings(lpp1=0, lpp2=0, ebeam1=500, ebeam2=500))
    result = run(job.replace(events=None, integration={"relative_error": 2e-3}), client)
    assert abs(result.cross_section - 0.3490) < 3 * np.hypot(0.0009, result.error)  # MadGraph 3.5.7
    assert imported().scales.running_alpha_s
    assert not imported(run=settings(pdlabel="lhapdf", lhaid=247000)).scales.running_alpha_s


def test_a_decay_takes_alpha_s_from_the_pdf_that_the_card_names(imported, client):
    job = imported("generate t > b w+ g", settings(ptj=20, ej=20, etaj=-1, drjj=0))
    result = run(job.replace(events=None, integration={"relative_error": 2e-3}), client)
    assert abs(result.cross_section - 0.1523) < 3 * np.hypot(0.0013, result.error)  # MadGraph 3.5.7


def test_beams_scales_and_sets(imported):
    run_card = settings(
        lpp2=-1, ebeam1=980, pdlabel="lhapdf", lhaid=247000, dynamical_scale_choice=3, scalefact=2
    )
    job = imported("generate p p > t t~", run_card)
    assert (job.beams.hadrons, job.beams.energy, job.scales.factorisation) == (
        ("p", "p~"),
        (980, 6500),
        "2.0 * HT/2",
    )
    job = imported("generate e+ e- > ta+ ta-", settings(lpp1=0, lpp2=0, polbeam2=-80, el=20, drll=0))
    assert (job.beams.polarisation, job.labels) == ((0, -0.8), {"l_cut": "ta- ta+"})
    assert job.cuts == ("pt(l_cut) > 10", "abs(y(l_cut)) < 2.5", "E(l_cut) > 20")


def test_the_rarer_cuts(imported):
    rare = {"ptj2min": 40, "htjmin": 90, "deltaeta": 1, "misset": 25, "mmnl": 70, "mmjj": 90, "mmjjmax": 70}
    job = imported("generate u d~ > e+ ve g g", settings(**rare))
    assert set(job.cuts) >= {
        *("pt(j[1]) > 40", "ht(j) > 90", "y(j[0]) * y(j[1]) < 0", "dy(j[0], j[1]) > 1", "met > 25"),
        *("m(cut1, cut1) > 70", "m(j, j) < 70 or m(j, j) > 90"),
    }
    job = imported("generate g g > t t~", settings(pt_min_pdg="{6: 100}", mxx_min_pdg="{6: 500}"))
    assert (job.cuts, job.labels) == (("pt(cut1) > 100", "m(cut1, cut1) > 500"), {"cut1": "t t~"})


def test_flavour_schemes(imported):
    five = imported(
        "define p = g u c d s u~ c~ d~ s~\nimport model sm-no_b_mass\ngenerate p p > z", param=card()
    )
    assert (five.model, five.flavours, five.labels) == ("sm-no_b_mass", 5, {})
    assert "b" not in imported("generate p p > z", param=card(MB=0)).labels["p"]


def test_a_script_with_launch(imported):
    job = imported(
        "generate g g > t t~; output; launch\nshower=OFF\nset ebeam 7000\nset mt 170\nset width 6 1.4\ndone"
    )
    assert (job.beams.energy, job.parameters) == ((7000, 7000), {"MT": 170, "WT": 1.4})


@pytest.mark.parametrize(
    ("proc", "run_card", "message"),
    [
        (PROC, settings(ickkw=1), "ickkw = 1 asks for jet matching"),
        (PROC, settings(xqcut=30), "xqcut"),
        (PROC, settings(chcluster=True), "chcluster"),
        (PROC, settings(nb_proton1=82), "ion beams"),
        (PROC, settings(lpp1=2), "lpp1 = 2"),
        (PROC, settings(lpp1=0), "must be one particle, or partons of a hadron"),
        ("generate e+ e- > mu+ mu-", settings(lpp1=1, use_syst=False), "lpp1 = 1 is not supported here"),
        ("generate g g > t t~", settings(lpp1=0, lpp2=0), "dynamical_scale_choice = -1"),
        (PROC, settings(pdlabel="cteq6l1"), "pdlabel = cteq6l1"),
        (PROC, settings(pdlabel="lhapdf", lhaid=10042), "lhaid = 10042"),
        (PROC, settings(dynamical_scale_choice=0), "dynamical_scale_choice = 0"),
        (PROC, settings(fixed_fac_scale=True, dsqrt_q2fact2=50), "one factorisation scale"),
        (PROC, settings(ej=50), "energy in the partonic frame"),
        (PROC, settings(ptj2min=50), "ptj2min rejects every event"),
        (PROC, settings(ptjj=20), "line 1: unknown setting 'ptjj'; did you mean 'ptj'"),
        (PROC, settings(ptj="2O"), "ptj must be a number"),
        (PROC, RUN + settings(ptj=25), "ptj is given twice"),
        (PROC, "20 ptj\n", "expected 'value = name'"),
        (RUN, PROC, "unknown command"),
        ("generate p p > a j", settings(ptgmin=20), "photon isolation"),
        ("set complex_mass_scheme True\n" + PROC, RUN, "complex_mass_scheme"),
        (PROC + "launch\nmadspin=ON\n", RUN, "madspin=ON"),
        ("import model heft\ngenerate g g > h", RUN, "unknown model 'heft'.*--model"),
        ("generate p p > t t~ [QCD]", RUN, "next-to-leading"),
    ],
)
def test_what_is_lacking_is_named(imported, proc, run_card, message):
    with pytest.raises(InputError, match=message):
        imported(proc, run_card)


def test_the_command_writes_a_job_file_and_overwrites_nothing(imported, tmp_path):
    job = imported(param=card(WZ=2.5))
    done = partonic("import", "proc", "run", "param", cwd=tmp_path)
    assert (done.returncode, Job.load(tmp_path / "job.toml")) == (0, job)
    assert 'param_card = "param"' in (tmp_path / "job.toml").read_text()
    refused = partonic("import", "proc", "run", cwd=tmp_path)
    assert (refused.returncode, "job.toml already exists" in refused.stderr) == (2, True)
