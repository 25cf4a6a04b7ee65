"""Projects, expiry and the common facts."""

import pytest
from playwright.sync_api import expect

MARKUP = "<b>web</b> & more"


@pytest.fixture
def common(server):
    yield server.memory.common_facts
    for fact in server.memory.common_facts.list():
        server.memory.common_facts.forget(fact.id)


def facts_shown(console):
    return console.main.get_by_role("listitem").locator(".verbatim")


@pytest.mark.on_postgres
def test_facts_are_filtered_and_moved_by_project_and_expire(console, server, owner):
    general = owner.facts.add("Writes in British English", expires_at="2999-06-30T12:34:56Z")
    owner.facts.add("Uses pnpm", project=MARKUP, topic="Tools")
    cargo = owner.facts.add("Uses cargo", project="engine")
    console.sign_in(server).open("memory")
    expect(console.main.get_by_role("heading", level=3)).to_have_text(["General", MARKUP, "engine"])
    expect(console.main.get_by_role("listitem").first).to_contain_text("Expires Jun 30, 2999")
    expect(console.main).to_contain_text("1 of 5 general facts")
    console.look("facts-projects")

    show = console.main.get_by_label("Show a project")
    show.select_option(label="engine")
    console.page.reload()
    expect(facts_shown(console)).to_have_text(["Uses cargo"])
    console.choose("Move to a project", "Fact actions")
    expect(console.dialog.get_by_label("Project")).to_be_focused()
    console.dialog.get_by_label("Project").fill(MARKUP)
    console.look("fact-move")
    console.page.keyboard.press("Enter")
    expect(console.main).to_contain_text("No facts in this project")
    console.look("facts-project-empty")
    assert owner.facts.get(cargo.id).project == MARKUP

    console.button("Add a fact").click()
    console.dialog.get_by_role("textbox", name="Fact").fill("The release is frozen")
    last_day = console.dialog.get_by_label("Last day (optional)")
    last_day.fill("2998-03-04")
    console.confirm("Save")
    expect(console.main.get_by_role("listitem")).to_contain_text("Expires Mar 4, 2998, 11:59")
    assert owner.facts.list()[-1].project == "engine"

    show.select_option(label="General")
    expect(facts_shown(console)).to_have_text([general.text])
    console.choose("Edit", "Fact actions")
    console.dialog.get_by_label("Topic").fill("Style")
    console.confirm("Save")
    expect(console.main.get_by_role("heading", name="Style")).to_be_visible()
    assert owner.facts.get(general.id).expires_at == general.expires_at
    console.choose("Edit", "Fact actions")
    expect(last_day).to_have_value("2999-06-30")
    console.look("fact-edit")
    console.button("Clear the last day", console.dialog).click()
    console.confirm("Save")
    expect(console.main).not_to_contain_text("Expires")
    console.choose("History", "Fact actions")
    expect(console.dialog.get_by_role("listitem").first).to_contain_text("→ never")


@pytest.mark.on_postgres
def test_the_owner_edits_the_common_facts_and_others_read_them(console, server, owner, common):
    owner.facts.add("Has a cat")
    console.sign_in(server).open("memory")
    console.button("Common").press("Enter")
    expect(console.main).to_contain_text("No common facts")
    expect(console.button("Common")).to_be_focused()
    console.look("common-empty")
    console.button("Add a fact").click()
    console.dialog.get_by_role("textbox", name="Fact").fill(f"Refunds take 30 days {MARKUP}")
    console.dialog.get_by_label("Reason").fill("the lawyer said so")
    console.confirm("Save")
    console.button("Pin").click()
    expect(console.button("Pin")).to_have_attribute("aria-pressed", "true")
    console.look("common")

    console.main.get_by_role("link", name="memory.md").click()
    editor = console.main.get_by_role("textbox", name="memory.md")
    editor.fill(editor.input_value().replace("30 days", "14 days") + "- Ships on weekdays\n")
    console.button("Preview changes").click()
    console.confirm("Save 2 changes")
    console.main.get_by_role("link", name="Facts").click()
    console.choose("Forget", "Fact actions", console.main.get_by_role("listitem").filter(has_text="Ships"))
    expect(console.dialog).to_contain_text("No message was found")
    console.confirm("Forget")
    assert [(fact.text, fact.pinned) for fact in common.list()] == [(f"Refunds take 14 days {MARKUP}", True)]
    assert [fact.text for fact in owner.facts.list()] == ["Has a cat"]

    console.visit(f"{console.home}#token={server.token('customer')}")
    expect(console.page.locator(".account")).to_contain_text("customer")
    console.open("memory")
    with console.server_away():
        console.button("Common").click()
        expect(console.main.get_by_role("alert")).to_contain_text("That did not load")
        console.look("common-failed")
    console.button("Try again").click()
    expect(facts_shown(console)).to_have_text([f"Refunds take 14 days {MARKUP}"])
    expect(console.button("Add a fact").or_(console.button("Pin"))).to_have_count(0)
    console.button("Fact actions").click()
    expect(console.page.get_by_role("menuitem")).to_have_text(["History"])
    console.look("common-reader")
    console.page.keyboard.press("Enter")
    expect(console.dialog.get_by_role("listitem")).to_have_count(3)
    expect(console.dialog).not_to_contain_text("lawyer")
    expect(console.dialog).to_contain_text("by the owner")
    console.page.keyboard.press("Escape")
    console.expect_refusal(403)
    console.visit(f"{console.home}#/chat/notes?caller=owner")
    expect(console.main).to_contain_text("This conversation is someone else’s")
