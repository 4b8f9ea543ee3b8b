"""`mlreg playground` and `--report`, in headless Chromium."""

import os
import re
import socket
from pathlib import Path

import pytest
import soundfile
from playwright.sync_api import expect

import driving
import mlreg
from driving import slider, visit
from mlreg.protocols.certificate import Certificate
from mlreg.render.wording import grouped
from tabular import text

pytestmark = pytest.mark.skipif(not driving.CHROMIUM, reason="needs Debian's chromium")
expect.set_options(timeout=120_000)

VISITOR = Path(__file__).parents[1] / "third_party"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """A server that finds a stranger's package, and one of its broken plugins."""
    folder = tmp_path_factory.mktemp("site-packages")
    (info := folder / "mlreg_visitor-2.3.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mlreg-visitor\nVersion: 2.3\n")
    (info / "entry_points.txt").write_text(
        "[mlreg]\nvisitor = mlreg_visitor\nvisitor-exits = mlreg_visitor.exits\n"
    )
    with driving.server(env=os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{VISITOR}"}) as url:
        yield url


@pytest.fixture
def browser():
    with driving.browser() as it:
        yield it


def shows(page, result):
    for certificate in grouped(result.certificates)[0]:
        expect(page.get_by_text(certificate.claim).first).to_be_visible()


def test_an_uploaded_file_with_repeated_units_is_split_by_them(url, browser, people, tmp_path):
    table = people.assign(patient_id=people.index % 30)[["patient_id", "ratio", "outcome"]]
    table.to_csv(path := tmp_path / "visits.csv", index=False)
    page = visit(browser, url)
    page.get_by_role("radio", name="Upload").click()
    page.locator("input[type=file]").first.set_input_files(path)
    expect(page.get_by_text("Found 30 values of 'patient_id' in 60 rows")).to_be_visible()
    expect(page.get_by_text("the error on new values of 'patient_id'").first).to_be_visible()


def test_upload_a_file_change_a_setting_and_take_the_model_home(url, browser, people, tmp_path):
    (path := tmp_path / "members.csv").write_text(text(people, sep=";", decimal=","), "cp1252")
    page = visit(browser, url)
    page.get_by_role("radio", name="Upload").click()
    page.locator("input[type=file]").first.set_input_files(path)
    shows(page, mlreg.run("svm", people, target="outcome"))

    slider(page, "C").press("ArrowRight")
    page.wait_for_url(re.compile("set.C=1.5"))
    expected = mlreg.run(mlreg.get("svm", C=1.5), people, target="outcome")
    shows(page, expected)

    other = visit(browser, page.url)
    expect(other.get_by_text("Upload a file, or draw")).to_be_visible()

    page.get_by_role("radio", name="Code and files").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Model").click()
    expected.save(tmp_path / "expected")
    got, wanted = (mlreg.load(p) for p in (download.value.path(), tmp_path / "expected"))
    assert got.predict(people).tolist() == wanted.predict(people).tolist()
    assert [each for each in page.asked if not each.startswith((url, "data:", "blob:"))] == []


def test_what_is_said_of_a_file_follows_it_and_ends_with_it(url, browser, people, tmp_path):
    (first := tmp_path / "members.csv").write_text(text(people), "utf-8")
    (second := tmp_path / "sparse.svm").write_text("1 1:1 2:5\n0 1:-1 2:4\n1 1:2\n0 1:-2\n" * 5)
    page = visit(browser, f"{url}/?source=upload&target=sex&skip_rows=5,6")
    page.locator("input[type=file]").first.set_input_files(first)
    shows(page, mlreg.run("svm", first, target="sex", skip_rows=[5, 6]))

    page.get_by_role("link", name="Compare").click()
    expect(page.get_by_text("the same folds for every learner")).to_be_visible()
    page.get_by_role("radio", name="Upload").click()
    expect(page.get_by_text("on 58 rows")).to_be_visible()
    assert "target=sex" in page.url

    page.get_by_role("link", name="Fit").click()
    expect(page.get_by_text("of 58 rows")).to_be_visible()
    page.get_by_text("How to read it").click()
    expect(page.get_by_role("textbox", name=re.compile("skip"))).to_be_visible()
    for path, target in (first, "outcome"), (second, "label"):
        page.locator("input[type=file]").first.set_input_files(path)
        shows(page, mlreg.run("svm", path, target=target))


def test_a_third_partys_plugin_is_found_and_tried(url, browser):
    page = visit(browser, f"{url}/catalogue?plugin=visitor&kind=kernel")
    expect(page.get_by_text("from the plugin visitor (mlreg-visitor 2.3)")).to_be_visible()
    expect(page.locator(".ml-alert")).to_contain_text("no licence key")
    page.get_by_role("button", name="Try it").click()
    page.wait_for_url(re.compile("set.kernel=minimum"))
    expect(page.get_by_text("The solver reached the optimum")).to_be_visible()


def test_two_sound_files_are_cleaned_and_played(url, browser, tmp_path):
    columns = mlreg.get("room-echo", seconds=4).table().columns
    page = visit(browser, f"{url}/?learner=echo-canceller&source=upload")
    for k, (name, column) in enumerate(columns.items()):
        soundfile.write(path := tmp_path / f"{name}.wav", column.numbers, 8000)
        page.locator("input[type=file]").nth(k).set_input_files(path)
        expect(page.get_by_text(("needs --reference", "all 4.0 s of sound")[k])).to_be_visible()
    expect(page.locator("audio")).to_have_count(2)
    page.wait_for_function("[...document.querySelectorAll('audio')].every(a => a.duration == 4)")
    page.get_by_role("radio", name="Code and files").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Predictions").click()
    assert download.value.suggested_filename.endswith(".wav")
    assert (
        soundfile.read(download.value.path())[0][-8000:].std()
        < columns["microphone"].numbers.std() / 10
    )


def test_two_tabs_fit_at_once(url, browser):
    pages = {
        C: visit(browser, f"{url}/?learner=svm&data=spirals&data.rows=8000&set.C={C}")
        for C in (10, 20)
    }
    for C, page in pages.items():
        shows(page, mlreg.run(mlreg.get("svm", C=C), mlreg.get("spirals", rows=8000)))


def test_steps_play_and_points_can_be_drawn(url, browser):
    page = visit(browser, f"{url}/?learner=perceptron&source=drawn&points=a10-10_b90-90_a60-70")
    expect(page.get_by_text("all 3 rows")).to_be_visible()
    page.locator(".stBidiComponent svg").click(position={"x": 60, "y": 60})
    expect(page.get_by_text("all 4 rows")).to_be_visible()
    page.get_by_role("radio", name="Step by step").click()
    page.get_by_role("button", name="Play").click()
    expect(slider(page, "Step")).not_to_have_attribute("aria-valuetext", "1")


def test_it_listens_on_the_loopback_address_only(url):
    # A port can be bound on another loopback address only if the server has not taken them all.
    with socket.create_server(("127.0.0.2", int(url.rpartition(":")[2]))) as beside:
        assert beside.getsockname()[0] == "127.0.0.2"


def test_a_report_opens_offline(browser, cli, people):
    odd = people.replace("yes", "<script>document.title='run'</script>")
    Path("d.csv").write_text(text(odd), "utf-8")
    found = cli("run", "svm", "d.csv", "--target", "outcome", "--report", "r.html", "--json")
    page = visit(browser, Path("r.html").resolve().as_uri(), offline=True)
    chief, others = grouped([Certificate(**each) for each in found["certificates"]])
    for certificate in chief + others:
        expect(page.get_by_text(certificate.claim).first).to_be_visible()
    expect(page.locator("figure svg").first).to_contain_text("<script>")
    expect(page.locator("pre")).to_contain_text("mlreg run svm d.csv --target outcome")
    assert (page.locator("script").count(), page.asked) == (0, [page.url])
