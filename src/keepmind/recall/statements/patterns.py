"""Wordings that mark a statement, in English, German, French, Spanish, Italian, Portuguese and Dutch.

They work where there is no encoder, or it cannot read the language.
"""

import re

# A change to the patterns must raise this, so that stores recognise their statements again.
VERSION = 1


def _any_of(alternatives: str) -> re.Pattern[str]:
    """Each line is an alternative that begins at a word's start. A space in it stands for any white space.

    It is for text in lower case: ignoring the case would make it several times slower.
    """
    lines = (line.strip().replace(" ", r"\s+") for line in alternatives.strip().splitlines())
    return re.compile(rf"(?<!\w)(?:{'|'.join(lines)})(?!\w)")


_ADVERBS = r"(?:(?:\w+ly|also|just|still|now|much|do|even|quite|very|so|kind of) ){0,2}"
_I_AM = rf"(?:i'?m|i am|we'?re|we are) {_ADVERBS}"
_I = rf"(?:i|we) {_ADVERBS}"
_I_HAVE = rf"(?:{_I}(?:have|had)|(?:i|we)'ve got) "
_NOT = rf"(?:don'?t|do not|can'?t|cannot|won'?t|will not|no longer) {_ADVERBS}"
_KIN = r"(?:wife|husband|partner|(?:girl|boy)friend|sons?|daughters?|kids?|children|twins|baby|mum|mom|dad|dogs?|cats?)"

_ABOUT_USER = _any_of(
    rf"""
    {_I}(?:prefer|dislike|hate|detest|despise|loathe|avoid|refuse|favou?r|adore|value|tend to|steer clear|stay away)
    {_I}(?:love|like|enjoy) (?!(?:it|that|this|those|these|the|your?|how|what|to know)\b)\w+
    (?:i|we) (?:\w+ly )?(?:always|never|usually|only|rarely|seldom|exclusively|typically|generally|normally)
    {_I}{_NOT}(?:like|enjoy|eat|drink|stand|tolerate|handle|use|own|drive|smoke|wear|buy|trust|afford|swim|fly)
    {_I}{_NOT}(?:do|care for)|{_I}(?:can'?t|cannot) have|{_I}try to (?:avoid|stay|stick|keep)
    (?:i|we)(?:'d| would) (?:much )?(?:rather|prefer|never)
    {_I}(?:live|(?:have )?(?:moved|relocated) to|work (?:as|at|for|in|from)|grew up|was born|speak|study|teach|own)
    {_I}(?:drive|use|follow an?|stick to|switched (?:to|from)|gave up|quit|got (?:married|divorced|engaged))
    {_I}(?:suffer from|go by)|i was diagnosed|i take \w+ (?:daily|every|for)
    (?:i|we)'ve {_ADVERBS}(?:moved to|always|never (?:liked|enjoyed|been))
    {_I_HAVE}(?:\w+ ){{0,3}}(?:{_KIN}|allerg\w+|intolerance|aversion|preference|phobia|fear|condition|disease)
    {_I_HAVE}(?:\w+ ){{0,2}}(?:diabetes|asthma|arthritis|epilepsy|adhd|dyslexia|migraines|eczema|anxiety|no interest)
    {_I_AM}(?:\w+ )?(?:allergic|intolerant|vegan|vegetarian|pescatarian|diabetic|c(?:o)?eliac|pregnant|retired|married)
    {_I_AM}(?:divorced|single|deaf|blind|colou?r-?blind|\w+-handed|based in|from|afraid of|scared of|terrified|\d\d)
    {_I_AM}(?:not )?{_ADVERBS}(?:into|keen on|fond of|averse|opposed|sensitive to|committed to|passionate about)
    {_I_AM}(?:not )?an? (?!(?:bit|little|lot)\b)\w+|{_I_AM}(?:not|only) {_ADVERBS}(?:interested|comfortable)
    my (?:name|birthday|favou?rite(?: \w+)?|job|address|budget|preference) (?:is|are)
    my {_KIN}(?:'s| is| are| has| can'?t)|n(?:o|')t my thing
    (?:makes?|gives?) me (?:\w+ )?(?:ill|sick|seasick|anxious|nauseous|headaches|migraines|hives|a rash)
    ich (?:\w+ )?(?:wohne|lebe|arbeite|hei(?:ß|ss)e|mag|liebe|hasse|bevorzuge|vermeide|vertrage|(?:be)?nutze|studiere)
    (?:wohne|lebe|arbeite|mag|hasse|bevorzuge|vertrage) ich|ich (?:esse|trinke) (?:kein\w*|nie|nur|gerne?)
    ich bin (?:\w+ ){{0,4}}(?:allergisch|veg(?:an|etari)\w*|diabetiker\w*|schwanger|verheiratet|(?:um)?gezogen)
    von beruf
    (?:ich habe|wir haben) (?:\w+ ){{0,3}}(?:\w*(?:allergie|intoleranz|träglichkeit)|kinder|tochter|sohn|hund|katze)
    j'(?:habite|adore|aime|évite|utilise|ai déménagé)|je (?:vis|travaille|préfère|déteste|m'appelle)
    je (?:n'aime|ne (?:mange|bois|supporte))
    je suis (?:\w+ )?(?:allergique|vég\w+|diabétique|enceinte|mariée?|intolérante?)
    vivo (?:en|a|in|em)|trabajo (?:en|como|de)|prefiero|odio|evito|no (?:bebo|como|soporto)
    me (?:llamo|mudé|he mudado|encantan?|gustan?)
    (?:soy|sono|sou) (?:\w+ )?(?:al+[eé]rgic[oa]|vegan[oa]|vegetarian[oa]|diab[eé]tic[oa]|cel[ií]ac[oa])
    (?:tengo|tenho|ho) (?:\w+ ){{0,2}}(?:al+ergia|hij[oa]s?|filh[oa]s?|figli[oa]?)
    abito (?:a|in)|lavoro (?:come|in)|preferisco|mi (?:chiamo|piace|piacciono|sono trasferit[oa])
    non (?:mangio|bevo|sopporto)|não (?:como|bebo)
    moro (?:em|no|na)|trabalho (?:como|em|no|na)|prefiro|odeio|adoro|gosto de|chamo-me|me chamo|mudei-me
    ik (?:woon|werk (?:als|bij)|heet|hou van|houd van|haat|vermijd|gebruik|(?:eet|drink) (?:geen|nooit))
    ik ben (?:\w+ ){{0,3}}(?:allergisch|vegan\w*|vegetari\w+|zwanger|getrouwd|verhuisd)
    """
)
_TO_ANSWER = (
    r"(?:answer|reply|respond|write|use|give|include|add|show|list|format|explain|provide|put|keep|mention|cite|call"
    r"|address|ask|tell|start|end|speak|talk|suggest|recommend|specify|state|highlight|confirm|check|run|avoid|offer)"
)
_FROM_NOW_ON = r"(?:from now on|going forward|in (?:the )?future)"
_HOW_TO_ANSWER = _any_of(
    rf"""
    (?:^|(?<=[,:;]\s)|(?:please|you(?: should| must| to)?|and|but) )(?:always|never|don'?t ever) {_TO_ANSWER}(?! up\b)
    (?:{_FROM_NOW_ON}|by default),? (?:please )?(?:always |never |don'?t |only )?{_TO_ANSWER}
    ^(?:please )?{_TO_ANSWER} .*(?:{_FROM_NOW_ON}|every time)
    ^(?:please |just )?call me(?! (?:back|at|on|when|later|tomorrow|if)\b)
    (?:keep|make) (?:all )?(?:your )?(?:answers|replies|responses)|whenever you {_TO_ANSWER}
    ^always \w+ .*when(?:ever)? i
    i (?:prefer|like|want) (?:\w+ ){{0,3}}(?:answers|replies|responses|explanations)
    (?:antworte|schreibe?|verwende|benutze|nenne?|sprich) (?:\w+ ){{0,2}}(?:immer|nie|niemals|ab jetzt|ab sofort)
    (?:ab jetzt|ab sofort|bitte immer) (?:\w+ ){{0,5}}antworten?|duze? mich|nenne? mich
    (?:réponds|répondez|utilise|utilisez|écris|écrivez)(?:-moi)? (?:toujours|désormais)|n'utilisez? jamais|appelle-moi
    (?:respond[ea]|respóndeme|contesta|usa|use|escribe|escreva|rispondi(?:mi)?|scrivi|responde-me) (?:siempre|sempre)
    ^(?:siempre|nunca|sempre) (?:respond[ea]s?|us[ae]s?)|non usare mai|llámame|chiamami
    (?:antwoord|gebruik|schrijf) (?:\w+ )?(?:altijd|nooit|voortaan)
    """
)
# "Where do I live?" and "if I move" state nothing.
_ASKS_OR_SUPPOSES = re.compile(
    r"\b(?:do|did|does|should|can|could|would|will|shall|may|must|if|whether|suppose|imagine|pretend|wenn|ob|si|se)\s+$",
    re.IGNORECASE,
)
_OPENS_A_QUESTION = re.compile(
    r"\W*(?:wh(?:at|ere|en|y|ich|o)|how|w(?:o|as|ie|ann|elche\w*|arum)|où|que|quel\w*|est-ce|d[oó]nde|qué|cu[aá]l|dove"
    r"|cosa|onde|qual|waar|wat)\b[^,;:]*\?$",
    re.IGNORECASE,
)


def is_about_user(sentence: str) -> bool:
    """Tell whether the wording is that of something lasting about the speaker."""
    sentence = _plain(sentence)
    if _OPENS_A_QUESTION.match(sentence):
        return False
    starts = (match.start() for match in _ABOUT_USER.finditer(sentence))
    return any(not _ASKS_OR_SUPPOSES.search(sentence, max(start - 12, 0), start) for start in starts)


def is_instruction(sentence: str) -> bool:
    """Tell whether the wording is that of a standing instruction on how to answer."""
    return bool(_HOW_TO_ANSWER.search(_plain(sentence))) and not _OPENS_A_QUESTION.match(sentence)


def _plain(sentence: str) -> str:
    return sentence.lower().replace("’", "'")
