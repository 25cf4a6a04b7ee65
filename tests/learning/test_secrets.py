import json

import pytest

from keepmind import Agent
from keepmind._util.secrets import MASK, find_secret, mask_secrets
from keepmind.agent import Toolbox
from keepmind.transfer import export_file, import_files
from tests.support.stores import output_of, python

# No literal here has a real key's form, so that scanners leave this file alone.
RANDOM = "q7Zr2LmX9vBt4KdW8sHy3NcF6gJp1TaE5uVo"
WIFI = "The wifi password is hunter2"
ISSUED = ["sk-proj-", "sk-ant-api03-", "ghp_", "github_pat_", "glpat-", "AIza", "xoxb-12-", "hf_", "sk_live_"]


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        *(("Deploy with {}, please", prefix + RANDOM) for prefix in ISSUED),
        ("id {}.", "AKIA" + RANDOM[:16].upper()),
        ("Use {} for it", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("Here:\n{}\nThanks", f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n-----END RSA PRIVATE KEY-----"),
        ("Staging is at postgresql://app:{}@db.internal/shop", "s3cr@t"),
        ('curl -H "Authorization: Bearer {}" localhost', RANDOM),
        ("curl -u admin:{} localhost", "opensesame"),
        ("mysql -u root -p{} shop", "opensesame"),
        ("export AWS_SECRET_ACCESS_KEY={}", f"{RANDOM}/a+b"),
        ('{{"apiKey": "{}", "region": "eu"}}', RANDOM),
        ("DB_PASS={}\nDB_HOST=db", "opensesame"),
        ("**Password:** {}", "Tr0ub4dor&3"),
        ("The API key for the weather service is {}.", "9f8e7d6c5b4a39281706f5e4d3c2b1a0"),
        ("My password is {}.", "swordfish"),
        ("The password for the staging database is {} and it expires in May", "Summer2026!"),
        ('Her passphrase is "{}".', "correct horse battery staple"),
        ("Log in as admin with password {} first", "letmein99"),
        ("I changed my password to {}", "Blue#Heron7"),
        ("My card's PIN is {}", "4821"),
        ("Mein WLAN-Passwort lautet {}.", "Sonne123"),
        ("Mon mot de passe est {}", "soleil2024"),
        ("我的密码是{}。", "abc12345"),
    ],
)
def test_a_secret_is_found_and_only_it_is_masked(text, secret):
    said = text.format(secret)
    found = find_secret(said)
    assert said[found.start : found.end] == secret
    assert mask_secrets(said) == text.format(MASK)
    assert find_secret(mask_secrets(said)) is None


@pytest.mark.parametrize(
    "text",
    [
        "The database password is in 1Password, under Staging",
        "The API key is in the variable OPENAI_API_KEY",
        "Password: see the vault",
        "DB password: op://dev/db/password",
        "The deploy key is ~/.ssh/id_ed25519",
        "The secret is prod/payments/stripe-2024",
        "Her password manager is Bitwarden.",
        "The password is wrong.",
        "1. **Password Storage:** use a slow hash",
        "My password was reset yesterday",
        "The password is case-sensitive.",
        "Passwords are hashed with argon2id",
        "The password policy is 12 characters or more",
        "password = os.environ['DB_PASSWORD']",
        "def login(user: str, password: str) -> None:",
        "connect(password=db_password)",
        "OPENAI_API_KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx",
        "postgresql://app:${DB_PASSWORD}@db/shop",
        "Authorization: Bearer <token>",
        "The primary key is customer_order_id_2",
        "The secret is patience.",
        "max_tokens = 100000",
        "The bug came in with commit 9f8e7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c",
        "Her order is 550e8400-e29b-41d4-a716-446655440000",
        "Uses sk-learn-compatible-estimators for the task-scheduling-service",
        "Our PIN code is 560001, in Bengaluru",
    ],
)
def test_where_a_secret_is_kept_and_ordinary_text_are_left_alone(text):
    assert (find_secret(text), mask_secrets(text)) == (None, text)


def test_masking_loads_nothing_heavy():
    code = "import sys, keepmind._util.secrets; print({'numpy', 'pydantic', 'sqlalchemy'} & sys.modules.keys())"
    assert output_of(python(code)) == "set()"


def test_no_tool_saves_a_secret_and_the_result_says_what_to_keep(memory, alice):
    fact, toolbox = alice.facts.add("Has a guest wifi and a printer"), Toolbox(memory)
    for name, arguments in [
        ("remember_fact", {"text": WIFI}),
        ("update_fact", {"id": fact.id, "text": WIFI}),
        ("forget_fact", {"id": fact.id, "remainder": WIFI}),
    ]:
        result = toolbox.call(alice, name, arguments)
        assert result.is_error and "Keep where it is, not what it is" in result.content
        assert "hunter2" not in result.content
    assert [each.text for each in alice.facts.list()] == [fact.text]
    [saved] = toolbox.call(
        alice, "remember_fact", {"text": "The wifi password is on the fridge", "reason": WIFI}
    ).changes
    assert saved.reason == f"The wifi password is {MASK}"


def test_a_person_is_told_when_there_is_no_model(local):
    alice = local().caller("alice")
    assert "It holds a password" in Agent(alice.memory).run(alice.conversations.open(), f"Remember: {WIFI}").text
    assert alice.facts.list() == []


def test_an_import_skips_a_secret_unless_the_setting_allows_it(db, open_memory, tmp_path):
    (notes := tmp_path / "notes.md").write_text(f"- Uses pnpm\n- {WIFI}\n")
    report = import_files(open_memory(db).caller("alice"), [notes])
    [skipped] = report.skipped
    assert report.facts == 1 and skipped.where.endswith("line 2") and "hunter2" not in repr(report)

    memory = open_memory(db, facts={"allow_secrets": True})
    assert import_files(memory.caller("alice"), [notes]).facts == 1
    assert json.loads(Toolbox(memory).call(memory.caller("bob"), "remember_fact", {"text": WIFI}).content)["fact"]


@pytest.mark.parametrize("scope", ["caller", "shared"])
def test_what_a_person_saved_is_synced_and_restored(scope, new_db, open_memory, hub, tmp_path):
    first, synced, restored = (open_memory(new_db(), facts={"scope": scope}) for _ in range(3))
    first.caller("owner").facts.add(WIFI)
    for memory in (first, synced):
        memory.caller("owner").sync(hub)
    export_file(first.caller("alice" if scope == "shared" else "owner"), tmp_path / "export.jsonl")
    import_files(restored.caller("owner"), [tmp_path / "export.jsonl"])
    assert [fact.text for each in (synced, restored) for fact in each.caller("owner").facts.list()] == [WIFI, WIFI]
