"""Text in any direction and of any length, and Markdown while it streams."""

from playwright.sync_api import expect

from tests.support.providers import Hang

ARABIC = "مرحبا بالعالم"
# Whether the first of two pieces of an element's text is drawn ahead of the second, for a left-to-right reader.
IN_ORDER = """(element, pieces) => {
  const [first, second] = pieces.map((piece) => {
    const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (texts.nextNode() && !texts.currentNode.data.includes(piece));
    const [range, at] = [new Range(), texts.currentNode.data.indexOf(piece)];
    range.setStart(texts.currentNode, at);
    range.setEnd(texts.currentNode, at + piece.length);
    return range.getBoundingClientRect();
  });
  return first.bottom <= second.top || first.left < second.left;
}"""
REPLY = """## Plan

Take **the `night` train**, *not* 2 * 3 * 4 buses.
A snake_case name <b>stays</b>.

3. Book
   - a seat
4. Pack

> Early!

---

```sh
ls **/*.py

pwd
```

Then **rest"""


def test_right_to_left_text_reorders_nothing_around_it(console, server, owner):
    reply = f"{ARABIC}\n\n```\nprint(1);\n```\n\nIn English!"
    said = [{"role": "user", "content": ARABIC, "name": "محمد"}, {"role": "assistant", "content": reply}]
    owner.conversations.open("mixed", name="\u202eReversed").append(said)
    console.sign_in(server).open("chat", "mixed")
    expect(console.last_reply.get_by_text(ARABIC)).to_have_css("direction", "rtl")
    assert console.last_reply.evaluate(IN_ORDER, ["print", ";"])
    assert console.last_reply.evaluate(IN_ORDER, ["English", "!"])
    assert console.transcript.evaluate(IN_ORDER, ["محمد", ":"])
    console.look("right-to-left")
    console.choose("Delete")
    assert console.dialog.evaluate(IN_ORDER, ["will", "be"])


def test_the_longest_names_and_facts_leave_the_page_in_view(console, server, owner):
    server.memory.caller("customer").conversations.open("i" * 256, name="Long " * 25)
    owner.facts.add("word " * 390)
    console.sign_in(server).follow("Long")
    expect(console.transcript).to_be_visible()
    assert console.transcript.bounding_box()["height"] > 500
    console.choose("Delete")
    expect(console.dialog).to_contain_text("belongs to customer")
    console.look("longest")

    console.open("memory")
    console.button("Add a fact").click()
    console.dialog.get_by_role("textbox", name="Fact").fill("word " * 380 + "more")
    console.button("Save", console.dialog).click()
    assert console.page.get_by_text("It resembles").bounding_box()["height"] < 150


def test_a_reply_streams_in_the_shape_that_it_ends_in(console, server, model):
    def shape():
        parts = console.last_reply.locator(".prose *")
        return parts.evaluate_all("all => all.map((each) => [each.localName, each.start, each.innerText.trim()])")

    model.script(Hang(REPLY, then="**"))
    console.sign_in(server).send("Plan a trip")
    expect(console.last_reply.locator("strong")).to_have_text(["the night train", "rest"])
    streamed = shape()
    console.look("streaming-markdown")
    model.release()
    expect(console.button("What the model saw")).to_be_visible()
    assert streamed == shape()
    expect(console.page.locator("[aria-live=polite]")).to_contain_text("Plan Take the night train, not 2")


def test_without_a_model_text_reads_as_typed_and_first_messages_are_the_labels(console, bare_server, bare_owner):
    typed = r"__init__.py is in C:\Users\me\_notes & *not* <b>here</b>"
    bare_server.memory.caller("customer").conversations.open().append([{"role": "user", "content": "Private words"}])
    console.sign_in(bare_server).ask(f"Remember {typed}", f"Saved: {typed}")
    expect(console.page.locator("[aria-live=polite]")).to_have_text(f"Saved: {typed}")
    console.follow("New conversation")
    console.ask("What do you remember?", f"- {typed}")
    console.look("as-typed")
    labels = console.sidebar().get_by_role("listitem").locator("a > :first-child")
    expect(labels).to_have_text(["What do you remember?", f"Remember {typed}", "Untitled"])
    console.look("labels")

    console.follow("Memory")
    console.choose("Forget", "Fact actions")
    expect(console.dialog.get_by_role("checkbox").first).to_be_checked()
    console.confirm("Forget")
    expect(console.sidebar().get_by_role("listitem").locator("a > :first-child")).to_have_text(
        ["What do you remember?", "Untitled", "Untitled"]
    )
