"""Which words of a fact set it apart from other facts."""

import re

from keepmind.recall.terms import terms_of

# Words that facts are phrased with. However rare in a small store, they say nothing about which fact is meant.
EVERYDAY = frozenset(
    terms_of(
        """
        able account actually add address age ago almost along already always answer anything around ask assistant
        avoid away back bad become begin best better big born bring buy call change check choose code come current
        currently customer daily date day default different dislike done down drink early easy eat either else end
        enjoy enough even ever every everything fact family far favorite favourite feel few find first follow forget
        friend full get give go going good got great hate help high home hour however important include instead keep
        kept kind know known large last late later least leave less let life like little live long look lot love low
        made main make many may maybe mean memory mention might minute month much must name near need never new next
        nothing now number off often ok okay old one open order out over part people per person place plan please
        prefer preference project put question quite rather really recently remember reply right run said save say
        second see seem set several short show since small something sometimes soon start stay still stop store sure
        take talk tell thank thing think three time today told try turn two type under up us use user usually value
        want way week well whether within without word work write year yes yet
        """
        # The small words of other languages, but for those that are also words or names in English.
        """
        aber auch auf aus bei benutzer bist das dass dem der des du ein eine einem einen einer er es gegen gern gerne
        habe haben ich ihr ihre im ist mein meine nach nicht nutzer oder sein seine sich sie sind uber und vom zu zum
        al como de del el ella esta gusta la las le lo los mi muy para pero por que se su sus tiene un una usuario y
        aime au aux avec dans elle en est et il je les mon ne pas qui sa ses sur une utilisateur vous
        ao che da di e em gli gosta ha nao nel o os sono tem um uma utente
        een heeft het ik niet voor zijn
        в во и из к как любит мой моя на не но о он она от по пользователь с у что это я
        用户 喜欢 です ます して ている てい いる
        """
    )
)
# German gives every noun a capital, so there a capital marks no name.
GERMAN = re.compile(r"\b(?:[Dd]er|[Dd]as|[Ee]ine?[mnrs]?|ist|und|nicht|gerne?|gegen|für|mit|sind)\b")
_EVERYDAY_IN_GERMAN = EVERYDAY.union(terms_of("bin den die hat man war"))


def telling_terms(text: str) -> set[int]:
    """The terms that are no everyday words, or all of them if there is no other."""
    terms = set(terms_of(text))
    return terms - (_EVERYDAY_IN_GERMAN if GERMAN.search(text) else EVERYDAY) or terms
