"""The page, in headless Chromium."""

import shutil

import pytest
from served import MARKUP, Server
from support import lacks, needed

PHONE = {"width": 360, "height": 640}


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or lacks("chromium is not installed")
    with needed("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--no-proxy-server"])


@pytest.fixture
def visit(browser):
    """Opens a server's page, which must ask nothing of any other, and raise no error."""
    page, urls, errors = browser.new_page(), [], []
    page.set_default_timeout(120_000)
    page.on("request", lambda request: urls.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("dialog", lambda dialog: (errors.append(dialog), dialog.dismiss()))
    page.on("console", lambda own: "Content Security" in own.text and errors.append(own.text))

    def visit(server):
        page.goto(server.url)
        return page

    yield visit
    assert not errors and all(url.startswith(urls[0]) for url in urls)
    assert not page.locator("img").count()
    page.close()


def run(page, model, *texts):
    page.get_by_role("radio", name=model).check()
    for field, text in zip(("#first", "#second"), texts):
        page.fill(field, text)
    page.get_by_role("button", name="Run").click()
    page.locator("#result:visible, #problem:not(:empty)").wait_for()


def rows(page):
    return page.locator("#answer li").evaluate_all(
        "items => items.map(own => [own.children[0].textContent, +own.children[1].value])"
    )


def test_entities_after_an_emoji(visit, server, models):
    page, text = visit(server), f"😀 to oslo zoe. {MARKUP}"
    run(page, "places", text)
    marks = page.locator("mark").evaluate_all(
        "all => all.map(m => [m.textContent, m.dataset.label])"
    )
    assert marks[:2] == [["oslo", "place"], ["zoe", MARKUP]]
    assert marks == [[own.text, own.label] for own in models.places.extract(text)]
    assert page.text_content("#answer") == text


def test_probabilities_as_bars(visit, server, models):
    page = visit(server)
    run(page, "moods", "we left")
    (expected,) = models.moods.predict_proba(["we left"])
    assert dict(rows(page)) == dict(zip(models.moods.classes_, expected))
    assert rows(page)[0][0] == MARKUP
    whole, filled = (
        page.locator(own).first.bounding_box()["width"] for own in (".bar", ".bar span")
    )
    assert filled / whole == pytest.approx(expected.max(), abs=0.01)
    run(page, "stars", "we left")
    assert rows(page)[0][1] == models.stars.predict(["we left"])[0]


def test_passages_are_ranked(visit, server, models):
    page, passages = visit(server), ["the room was good", MARKUP, "bad"]
    run(page, "ranks", "oslo", "\n\n".join(passages))
    expected = [passages[i] for i, _ in models.ranks.rank("oslo", passages)]
    assert [text for text, _ in rows(page)] == expected
    run(page, "vectors", "bad", "\n".join(passages))
    assert rows(page)[0] == ["bad", pytest.approx(1)]


def test_a_cut_and_a_refusal_are_shown(visit, server):
    page = visit(server)
    run(page, "vectors", "bad", "the room " * 200)
    assert "1 of the texts had to be cut to 128 tokens" in page.inner_text("#note")
    run(page, "ranks", "bad", "")
    assert "expected at least one input" in page.get_by_role("alert").inner_text()


def test_by_keyboard_alone_on_a_phone_and_with_a_key(visit, paths):
    with Server(
        paths["moods"], f"{MARKUP.replace('=', ' ')}={paths['places']}", "--api-key", "sesame"
    ) as server:
        page = visit(server)
        page.set_viewport_size(PHONE)
        keyboard = page.keyboard
        page.locator("#key:focus").wait_for()
        keyboard.type("wrong\n")
        page.get_by_text("That is not its key.").wait_for()
        keyboard.press("Control+A")
        keyboard.type("sesame\n")
        page.locator("[type=radio]:focus").wait_for()
        for key in ("ArrowDown", "Tab", "Control+A"):
            keyboard.press(key)
        keyboard.insert_text("we left oslo. " + "x" * 200)
        keyboard.press("Control+Enter")
        assert page.locator("mark").first.text_content() == "oslo"
        assert page.text_content(":has(> :checked) > bdi") == MARKUP.replace("=", " ")
        page.get_by_text("The same with curl").press("Enter")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        assert "sesame" not in page.inner_text("#curl")
