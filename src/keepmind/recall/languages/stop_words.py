"""The words that say nothing about a text's subject. They are written as `words_of` gives them, without accents."""


def _listed(words: str) -> frozenset[str]:
    return frozenset(words.split())


ENGLISH = _listed(
    """
    a about after again all also am an and any are aren't as at be because been before being both but by can can't
    cannot could couldn't did didn't do does doesn't doing don't during each for from had hadn't has hasn't have
    haven't having he her here hers herself him himself his how i if in into is isn't it its itself just me more most
    my myself no nor not of on once only or other our ours ourselves own same she should shouldn't so some such than
    that the their theirs them themselves then there these they this those through to too until very was wasn't we
    were weren't what when where which while who whom whose why will with won't would wouldn't you your yours yourself
    """
)
CHINESE = _listed("的 了 是 在 我 你 他 她 它 们 吗 呢 啊 和 有 这 那 什 么 不 就 也 都 个 一")

# The keys are Snowball's names for the languages.
BY_LANGUAGE = {
    "german": _listed(
        """
        aber alle allem allen aller alles als also am an auch auf aus bei beim bin bis bist da damit dann das dass daß
        dein deine deinem deinen deiner dem den denn der des dich die dies diese diesem diesen dieser dieses dir doch
        dort du durch ein eine einem einen einer eines er es etwas euch euer eure fuer fur gegen gewesen gibt hab habe
        haben hast hat hatte hatten hier ich ihm ihn ihnen ihr ihre ihrem ihren ihrer im in ins ist ja jetzt kann
        kannst kein keine keinen konnen konnte mal man mehr mein meine meinem meinen meiner meines mich mir mit muss
        nach nicht nichts noch nun nur ob oder ohne schon sehr seid sein seine seinem seinen seiner seit sich sie sind
        so soll sollte uber um und uns unser unsere unserem unseren unserer unter vom von vor wahrend wann war waren
        warum was weil welche welchem welchen welcher welches wem wen wenn wer werde werden wie wieder wieso will wir
        wird wo wofur wogegen woher wohin womit woran woruber wurde wurden zu zum zur zwischen
        """
    ),
    "french": _listed(
        """
        a ai alors as au aussi aux avais avait avec avez avoir avons c' ca ce cela ces cet cette chez combien comme
        comment d' dans de deja depuis des donc dont du elle elles en encore entre es est et etais etait etes etre eu il
        ils j' je l' la laquelle le lequel les leur leurs lui m' ma mais me mes moi mon n' ne ni nos notre nous on ont
        ou par parce pas peut peux plus pour pourquoi qu' quand que quel quelle quelles quelque quels qui quoi s' sa
        sans se sera ses si sommes son sont sous suis sur t' ta te tes toi ton tous tout toute toutes tres tu un une
        vers vos votre vous y
        """
    ),
    "spanish": _listed(
        """
        a al algo algun alguna aqui como con cual cuales cuando cuanta cuantas cuanto cuantos de del desde donde e el
        ella ellas ellos en entre era eres es esa ese eso esta estaba estamos estan estar estas este esto estos estoy
        fue fui ha habia han has hasta hay he hemos la las le les lo los mas me mi mis mucho muy nada ni no nos nosotros
        nuestra nuestro o para pero por porque puede puedes puedo que quien se ser si sin sobre somos son soy su sus
        tambien te tenemos tengo ti tiene tienen tienes todo todos tu tus un una unas uno unos usted y ya yo
        """
    ),
    "italian": _listed(
        """
        a abbiamo ad agli ai al all' alla alle allo anche c' che chi ci come con cosa cui d' da dai dal dall' dalla
        degli dei del dell' della delle dello di dove e ed era ero essere gia gli ha hai hanno ho i il in io l' la le
        lei li lo loro lui ma me mi mia mie miei mio molto ne negli nei nel nell' nella nelle noi non nostra nostro o
        per perche piu posso puo qual qualche qualcosa quale quali quando quante quanti quanto quella quello questa
        questo se sei senza si siamo sono sta sto su sua sue sui sul sull' sulla suo te ti tra tu tua tuo tutti tutto
        un un' una uno vi voi
        """
    ),
    "portuguese": _listed(
        """
        a algo algum alguma ao aos aqui as ate com como da das de dela dele desde do dos e ela elas ele eles em entre
        era essa esse esta estamos estao estava este estou eu foi fui ha isso isto ja lhe mais mas me meu meus mim minha
        minhas muito na nao nas nem no nos nossa nosso num numa o onde os ou para pela pelo pode por porque posso pra
        quais qual quando quantas quanto quantos que quem se sem ser seu seus sobre somos sou sua suas tambem te tem
        temos tenho teu tinha tu tua tudo um uma voce voces
        """
    ),
    "dutch": _listed(
        """
        aan al alle als ben bent bij daar dan dat de deze die dit door dus een en er ergens geen had hadden heb hebben
        hebt heeft hem het hier hij hoe hoeveel hun iets ik in is je jij jouw jullie kan kun kunnen maar me meer met mij
        mijn moet na naar niet niets nog nu of om omdat ons onze ook op over sinds te tegen toen tot u uit uw van veel
        voor waar waarom wanneer waren was wat we wel welk welke werd wie wij wil worden wordt zal ze zich zij zijn zo
        zou
        """
    ),
}

# Stop words above that English uses too, as words, names or abbreviations.
ALSO_ENGLISH = _listed(
    """
    ad ai al algo als ate ben bent bin bis ca chi com come comment con dan den die dir dont door e ed ella em encore era
    es eu ha hat hay hem ho im ins io lei li lo ma mal man met mia mit mon na nada nas non nun o om op os over par para
    per plus pour sa sans sin son sous soy sta sue ta ton tot tout u um un uno van vi war wat ya yo
    """
)
# Those that English has only inside names, such as "Los Angeles" and "Leonardo da Vinci".
IN_ENGLISH_NAMES = _listed("da de del della des di dos du el la las le les los y")
# Stop words that are people's names when they have a capital inside a sentence.
NAMES = _listed("al ben dan della ed ela ella lei li mia sue")
