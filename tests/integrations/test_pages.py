import os
import subprocess
import sys

import pytest

from tests.support.providers import KEY, StandIn, call
from tests.test_docs import ROOT, blocks

PAGES = {
    "langchain": "openai-compatible",
    "openai-agents": "openai",
    "pydantic-ai": "openai",
    "openai-sdk": "openai-compatible",
    "anthropic-sdk": "anthropic",
}


@pytest.mark.parametrize("page", PAGES)
def test_the_example_remembers_from_one_conversation_to_the_next(page, tmp_path):
    (example,) = blocks(ROOT / "docs" / "integrations" / f"{page}.md", "python")
    with StandIn(PAGES[page]) as model:
        model.script(call("remember_fact", text="Eats no meat"), "Noted.", "Nuts and fruit.")
        env = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "KEEPMIND_RECALL__ENCODER": "none"}
        for provider in ("OPENAI", "ANTHROPIC"):
            env |= {f"{provider}_BASE_URL": model.url, f"{provider}_API_KEY": KEY}
        printed = subprocess.check_output(
            [sys.executable, "-c", example], cwd=tmp_path, env=os.environ | env, text=True
        )
    assert printed == "Noted.\nNuts and fruit.\n"
    assert [said in model.requests[-1].text for said in ("Eats no meat", "I am vegetarian")] == [True, True]
