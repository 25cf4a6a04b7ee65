"""Judging which sentences of a caller's messages tell of what is being forgotten. Nothing here changes anything.

| Module | Job |
|---|---|
| `subject` | What is being forgotten, and whether one sentence tells of it by its values and words |
| `finding` | Going through a caller's messages |
| `candidates` | Which passages are worth reading |
| `likeness` | Scoring the nearest passages, and the thresholds |
| `meaning` | Comparing sentences with the encoder |
| `wording`, `vocabulary` | How much each word of a fact gives away |
| `grammar` | Whom a sentence is about |
| `exact_values` | Numbers, addresses and identifiers |
| `pieces` | Cutting a message into what can be withheld alone |
"""

from keepmind.forgetting.telling.finding import Found, Match, find, find_since
from keepmind.forgetting.telling.subject import Subject

__all__ = ["Found", "Match", "Subject", "find", "find_since"]
