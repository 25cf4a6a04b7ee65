"""The command line says all that a change did to a fact."""


def test_a_preview_the_history_and_a_join(cli, db, memory):
    facts = memory.caller("owner").facts
    fact = facts.add("Uses pnpm", topic="Tools", pinned=True)
    edited = facts.markdown().replace("[pinned] Uses pnpm", "Uses bun").replace("## Tools", "## Work")
    changes = "[topic: Tools -> Work] [unpinned]"
    assert changes in cli("edit", "--from", "-", "--preview", "--db", db, input=edited).stdout
    facts.apply_markdown(edited)
    assert changes in cli("facts", "--history", fact.id, "--db", db).stdout
    other = facts.add("Uses deno")
    assert "the two are now one" in cli("remember", "Uses bun", "--replace", other.id, "--db", db).stderr
