"""The small words that show whom a sentence is about, and for how long it holds.

A sentence's vector says mostly what its subject is: "Flying scares me" lies next to "Flying is safe". These marks tell
the two apart.
"""

import re
from collections.abc import Sequence

import numpy as np

from keepmind.recall.arrays import Floats

_WORD = re.compile(r"n't|'ll|[^\W\d_]+?(?=n't)|[^\W\d_]+|[?!]$")
# Each line is one mark. A word after ^ counts only as the sentence's first.
MARKS = """
i me my mine we us our
my our
^my ^our
me us
^i ^we
you your
it that this these those
^it ^that ^this ^these ^those ^here
no not never n't
always never ever every each all any anything anywhere only whenever unless until usually
today tonight tomorrow yesterday now again soon later yet just
'll will going
?
!
answers replies responses message messages
^please ^do ^stop ^when ^if ^be ^remember ^no
since year years ago
he she they people
the
""".strip().splitlines()
_MARKS_OF = {word: [at for at, line in enumerate(MARKS) if word in line.split()] for word in " ".join(MARKS).split()}


def marks_of(sentences: Sequence[str]) -> Floats:
    """Return a row for each sentence, with 1 for each mark that it has."""
    marks = np.zeros((len(sentences), len(MARKS)), np.float32)
    cells: list[int] = []
    for row, sentence in enumerate(sentences):
        if words := _WORD.findall(sentence.lower().replace("’", "'")):
            cells += [row * len(MARKS) + at for word in (f"^{words[0]}", *words) for at in _MARKS_OF.get(word, ())]
    marks.put(cells, 1)
    return marks
