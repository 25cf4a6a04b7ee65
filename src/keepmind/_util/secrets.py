"""Finding and masking keys, tokens and passwords in a text.

Hooks run this on every prompt, in a process of their own, so it imports only `re`. Each pattern starts at a word's
edge or has bounded repeats, so that the time grows with the text's length alone.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

MASK = "[secret]"
REFUSAL = (
    "It holds {}, so it was not saved. Keep where it is, not what it is: name the vault, file or variable that has it. "
    "The setting facts.allow_secrets allows secrets."
)


class Secret(NamedTuple):
    """Where a secret stands in a text. `kind` reads like "a password", and says nothing of its value."""

    kind: str
    start: int
    end: int


def find_secret(text: str) -> Secret | None:
    """Return the first key, token or password in the text. Saying where one is kept does not count.

    Example:
        >>> find_secret("The wifi password is hunter2.").kind
        'a password'
    """
    return min(_secrets(text), key=lambda secret: secret.start, default=None)


def mask_secrets(text: str) -> str:
    """Return the text with `[secret]` in place of each key, token and password.

    Example:
        >>> mask_secrets("The wifi password is hunter2.")
        'The wifi password is [secret].'
    """
    pieces, done = [], 0
    for secret in sorted(_secrets(text), key=lambda secret: secret.start):
        if secret.start >= done:
            pieces += [text[done : secret.start], MASK]
        done = max(done, secret.end)
    return "".join([*pieces, text[done:]])


def refusal_of(text: str) -> str | None:
    """Why the text is not saved as a fact, or `None` if it has no secret."""
    return REFUSAL.format(secret.kind) if (secret := find_secret(text)) else None


_ISSUED = re.compile(
    r"""(?<![\w-])(?:
        sk-(?=[\w-]{0,200}(?-i:[A-Z0-9]))[\w-]{20,}                # OpenAI, Anthropic and their kin
      | [sr]k_(?:live|test|prod)_\w{10,} | whsec_\w{20,}            # Stripe
      | gh[pousr]_\w{20,} | github_pat_\w{22,} | gl(?:pat|ptt|rt|dt)-[\w-]{20,}
      | (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b                       # AWS
      | AIza[\w-]{30,} | ya29\.[\w-]{20,} | GOCSPX-[\w-]{20,}       # Google
      | (?:xox[abeprs]|xapp)-\d[\w-]{10,}                           # Slack
      | (?:hf|npm|gsk|r8|dop_v1|shpat|shpss|sbp|lin_api|ntn|secret)_[A-Za-z0-9]{30,}
      | (?:xai|pplx|tvly|pypi|dckr_pat|tskey)[-_](?=[\w-]{0,200}[A-Z])[\w-]{27,}
      | SG\.[\w-]{16,}\.[\w-]{16,} | hvs\.[\w-]{24,} | dapi[a-f0-9]{32} | AGE-SECRET-KEY-1\w{40,}
      | \d{8,10}:AA[\w-]{30,}                                       # Telegram
      | eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*                          # a JSON Web Token, such as keepmind's own
    )""",
    re.VERBOSE | re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?=(?:\s|\\n){0,20}[\w+/:-]{7})"
    r"(?:.*?-----END [A-Z ]{1,50}-----|.*)",
    re.DOTALL,
)
_BY_PLACE = {
    "a password": re.compile(
        r"://[^\s:/@]{0,100}:([^\s/]{1,200})@"
        r"|\bcurl\b[^\n]{0,300}? (?:-u|--user) ?['\"]?[^\s:]{1,100}:([^\s'\"]+)"
        r"|\b(?:mysql|mysqldump|mariadb)\b[^\n]{0,200}? -p['\"]?([^\s'\"]+)"
        r"|(?:--password|\bsshpass -p) ['\"]?([^\s'\"-][^\s'\"]*)"
    ),
    "a token": re.compile(
        r"(?:\b[Bb]earer|[Aa]uthorization: ?(?:[Bb]asic|[Tt]oken)) ((?=[a-z.~+/_-]{0,40}[A-Z0-9])[\w.~+/-]{15,}[\w=]=*)"
        r"|hooks\.slack\.com/services/([\w/]{20,})|discord(?:app)?\.com/api/webhooks/\d{1,30}/([\w-]{20,})"
        r"|[?&]sig=([\w%]{20,})",
        re.ASCII,
    ),
}

_PASSWORD = (
    r"pass(?:word|wd|phrase|code|wort)|(?<=_)pass|(?<![a-z])(?:pwd|pw)|kennwort|mot[ ]de[ ]passe|contraseña|senha"
    r"|wachtwoord|пароль|密码|密碼|パスワード|비밀번호"
)
_KEY = r"(?:secret|token|key|credential)s?|schlüssel|clé|clave|chave|密钥"
_IS = r"(?:is|was|are|ist|lautet|est|es|é|è|(?:changed|set|reset) to)(?: now| still| just)?"
_WHOSE = r"(?: (?:for|of|to|on|at|für|du|de|del|do|da|di|van|voor|от)(?: [^\s=:]{1,40}){1,5}?)?"
_NAMED = re.compile(
    rf"""(?:(?P<password>{_PASSWORD})|(?P<pin>(?<![a-z])pin(?:[ ]number)?)|{_KEY})
    (?: (?P<assigned>\\?["'*`\]]{{0,2}}[ \t]{{0,8}}(?::=|=>|[:=：])\*{{0,2}}[ \t]{{0,8}})
      | (?P<said>(?-x:{_WHOSE}(?:,? {_IS}:? |: |'s )|[是为は는] ?))
      | (?-x: to | )
    )
    (?=\\?(?P<quote>["'`“‘«])(?P<quoted>[^\n"'`”’»]{{1,500}}?)\\?["'`”’»]|(?P<bare>[!-~À-ɏ]{{1,128}}))""",
    re.VERBOSE | re.IGNORECASE,
)
_REST_OF_WORD = re.compile(r"[\w+/=-]*", re.ASCII)
# What stands for a secret, or says where it is: a variable, a path, an address, a call, a blank to fill in, a vault.
_STAND_IN = re.compile(
    r"""\$[{(]?(?-i:[A-Z_][A-Z0-9_]*|[a-z_]+)[})]?|\$[{(].*|%\w+%|%\(?\w*\)?s|[<{\[(].*|[*x.…•_-]+|.*(?:\.\.\.|…|\*\*\*|xxxx).*
      | (?-i:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)|(?:your|my|the)[_-][a-z_-]+
      | (?:~|\.{1,2})?/[\w.-]{1,30}(?:/[\w.@-]{1,40})*|\.[a-z][\w.]*|[a-z]:\\.*|\w+://.*|arn:.*
      | (?-i:[a-z0-9_.-]{1,30}(?:/[a-z0-9_.-]{1,30})+)|[a-z_][\w-]*(?:\.[a-z_]+)+|[a-z_][\w.]*[(\[].*
      | 1password.*|bitwarden|lastpass|keepass\w*|dashlane|vault|keychain""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# Words that describe a password, in "the password is wrong", or that declare one, in "password: str".
_DESCRIBES = re.compile(
    r"""[a-z-]+(?:ed|ing|ble|ive|ly|ory|ary|less|ful|ous|ent|ant|ten|able)|(?:un|in|case-)[a-z]+|\d+[+-](?:[a-z\d-]*)
      | wrong|right|correct|long|short|weak|strong|secure|safe|secret|private|public|empty|blank|same|old|new|fine|good
      | bad|okay|valid|optional|unique|random|simple|complex|easy|hard|gone|lost|kept|here|there|elsewhere|stolen|broken
      | mine|yours|ours|what|that|this|true|false|none|null|undefined|string|text|bytes|varchar|pass(?:word|wd)|default
      | falsch|sicher|abgelaufen|faux|incorrecta|errada|sbagliata|fout|sha-?\d+|argon2\w*|pbkdf2|bcrypt|base64""",
    re.VERBOSE | re.IGNORECASE,
)
_ENDS_CLAUSE = re.compile(r"[.,;!]?[ \t]*(?:\n|\Z)|[.,;!] | (?:and|but) ")
_NOT_SECRET_KEY = re.compile(
    r"(?:public|primary|foreign|cache|sort|partition|idempotency|issue|ticket|project|object|row|host|gpg|pgp"
    r"|page|next|max|input|output|design)[ _-]?\Z",
    re.IGNORECASE,
)


def _secrets(text: str) -> Iterator[Secret]:
    for found in _PRIVATE_KEY.finditer(text):
        yield Secret("a private key", *found.span())
    for found in _ISSUED.finditer(text):
        if not _STAND_IN.fullmatch(found[0][:200].replace(".", "")):
            yield Secret("a key or token", *found.span())
    for kind, pattern in _BY_PLACE.items():
        for found in pattern.finditer(text):
            start, end = found.span(found.lastindex or 0)
            if not _STAND_IN.fullmatch(value := text[start:end][:200]) and value.lower() not in ("password", "pass"):
                yield Secret(kind, start, end)
    done = 0
    for found in _NAMED.finditer(text):
        if found.start() >= done and (secret := _named_secret(text, found)):
            done = secret.end
            yield secret


def _named_secret(text: str, found: re.Match[str]) -> Secret | None:
    """The value after a word such as "password", if it is the secret itself."""
    start = found.start("quoted" if found["quote"] else "bare")
    value = found["quoted"] or found["bare"].rstrip(".,;:*)\"'`")
    end = start + len(value)
    if not value or _STAND_IN.fullmatch(value):
        return None
    if found["pin"]:
        return Secret("a PIN", start, end) if re.fullmatch(r"\d{4,8}!?", value) else None
    if found["password"]:
        return Secret("a password", start, end) if _is_password(text, found, value, end) else None
    if _NOT_SECRET_KEY.search(text[max(found.start() - 12, 0) : found.start()]) or not _looks_random(value):
        return None
    rest = _REST_OF_WORD.match(text, end)
    return Secret("a key or token", start, rest.end() if rest else end)


def _is_password(text: str, found: re.Match[str], value: str, end: int) -> bool:
    is_linked = bool(found["assigned"] or found["said"])
    if len(value) < 4 or _DESCRIBES.fullmatch(value.rstrip("!?")):
        return False
    if found["quote"]:
        return is_linked or " " not in value
    if re.search(r"\d|[@#$%^&*+=!?].", value):
        return is_linked or (len(value) >= 6 and not value.isdigit() and "(" not in value)
    # A plain word is a password only if nothing follows it. In code, one with an underscore names a variable.
    return is_linked and "_" not in value and "pass" not in value.lower() and bool(_ENDS_CLAUSE.match(text, end))


def _looks_random(value: str) -> bool:
    """Words, names and numbers keep to one kind of character for longer than a key does."""
    if len(value) < 12 or " " in value:
        return False
    runs = re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]+", value)
    return len(runs) >= 4 and sum(map(len, runs)) / len(runs) < (4 if re.search(r"\d", value) else 3)
