"""The words in which each language names dates. To add a language, add its table to `LANGUAGES`.

Words are in lower case and have no accents. `|` parts the ways to say one thing. In the lists of `ORDERED`, a comma
parts one thing from the next, and a word's place is its value.

| Key | Holds |
|---|---|
| `month`, `weekday`, `unit`, `number` | January on; Monday on; day, week, month, year and weekend; one to nineteen |
| `tens`, `half` | Twenty on, in tens; what stands before "year" in "half a year" |
| `near` | Today, yesterday, the day before it, and last night |
| `several` | A couple, and a few |
| `doubtful` | Months that are also ordinary words or names, so that a number beside them is not proof enough |
| `in`, `on`, `in_year` | What stands before a month, a day and a year, and shows that it is one |
| `dotted` | What shows that a number such as 24.12 is a day, and no version |
| `of`, `ordinal` | What stands between the parts of a date; what follows a day's number |
| `ago_before`, `ago_after`, `last_before`, `last_after`, `this` | What counts back from today, by the side it is on |
| `past` | What makes a period run up to today, as in "the past two weeks" |
| `since`, `from`, `to` | What makes a range |
| `not_after`, `not_before` | What shows that a relative date is none, as in "every Monday" and "the last day of" |
"""

Words = dict[str, str]

ORDERED = ("month", "weekday", "unit", "number", "tens", "near", "several")

ENGLISH: Words = {
    "month": "january|jan, february|feb, march|mar, april|apr, may, june|jun, july|jul, august|aug, "
    "september|sept|sep, october|oct, november|nov, december|dec",
    "weekday": "monday, tuesday, wednesday, thursday, friday, saturday, sunday",
    "unit": "day|days, week|weeks, month|months, year|years, weekend",
    "number": "a|one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, "
    "thirteen, fourteen, fifteen, sixteen, seventeen, eighteen, nineteen",
    "tens": "twenty, thirty, forty, fifty, sixty, seventy, eighty, ninety",
    "half": "half a",
    "near": "today|tonight|this morning|this afternoon|this evening, yesterday, day before yesterday, last night",
    "several": "a couple of|a couple|couple of, a few|few|several|some",
    "doubtful": "may|march|mar|jan|dec|sep|oct",
    "in": "in|during|throughout|early|late|mid|until|end of|start of|beginning of|middle of|month of|week of"
    "|weekend of|half of|as of",
    "on": "on|on the|the|by|until|dated",
    "in_year": "in|during|throughout|year|early|late|mid|end of|start of|beginning of|half of|spring|summer|autumn"
    "|fall|winter|spring of|summer of|autumn of|fall of|winter of",
    "of": "of|the",
    "ordinal": "st|nd|rd|th",
    "ago_after": "ago|back",
    "last_before": "last|this past",
    "this": "this",
    "past": "past|the past|the last|last",
    "since": "since",
    "from": "from|between",
    "to": "to|and|until|through",
    "not_after": "every|each|next|coming|black|good|cyber|my|your|his|her|our|their|its|very|at",
    "not_before": "of|next",
}

GERMAN: Words = {
    "month": "januar|janner|jan, februar|feb, marz|maerz|mrz, april|apr, mai, juni|jun, juli|jul, august|aug, "
    "september|sept|sep, oktober|okt, november|nov, dezember|dez",
    "weekday": "montag, dienstag, mittwoch, donnerstag, freitag, samstag|sonnabend, sonntag",
    "unit": "tag|tage|tagen, woche|wochen, monat|monate|monaten|monats, jahr|jahre|jahren|jahres, wochenende",
    "number": "einem|einer, zwei, drei, vier, funf|fuenf, sechs, sieben, acht, neun, zehn, elf, zwolf|zwoelf, "
    "dreizehn, vierzehn, funfzehn|fuenfzehn, sechzehn, siebzehn, achtzehn, neunzehn",
    "tens": "zwanzig, dreißig|dreissig, vierzig, funfzig|fuenfzig, sechzig",
    "half": "einem halben",
    "near": "heute, gestern, vorgestern, letzte nacht",
    "several": ", ein paar|einigen|wenigen|paar",
    "doubtful": "jan|mai|dez|sep",
    "in": "im|anfang|mitte|ende|bis",
    "on": "am|vom|den|zum|bis",
    "dotted": "am|vom|zum",
    "in_year": "jahr|jahre|anfang|mitte|ende|fruhling|fruhjahr|sommer|herbst|winter|ich|wir|du|war|in",
    "ago_before": "vor",
    "last_before": "letzte|letzten|letztes|letzter|letztem|vorige|vorigen|voriges|voriger|vergangene|vergangenen"
    "|vergangenes|vergangener",
    "this": "diese|diesen|dieses|dieser|diesem",
    "past": "letzten|vergangenen",
    "since": "seit|seit dem",
    "from": "von|vom|zwischen",
    "to": "bis|bis zum|und",
    "not_after": "jeden|nachsten|nachster|kommenden|mein|meine|meinem|meinen|meiner",
    "not_before": "des",
}

FRENCH: Words = {
    "month": "janvier|janv, fevrier|fevr|fev, mars, avril|avr, mai, juin, juillet|juil, aout, septembre|sept, "
    "octobre|oct, novembre|nov, decembre|dec",
    "weekday": "lundi, mardi, mercredi, jeudi, vendredi, samedi, dimanche",
    "unit": "jour|jours, semaine|semaines, mois, an|ans|annee|annees, weekend|week end",
    "number": "un|une, deux, trois, quatre, cinq, six, sept, huit, neuf, dix, onze, douze, "
    "treize, quatorze, quinze, seize, dix sept, dix huit, dix neuf",
    "tens": "vingt|vingt et, trente|trente et, quarante, cinquante, soixante",
    "near": "aujourd hui|ce matin|ce soir, hier|hier soir|hier matin|hier apres midi, avant hier, la nuit derniere",
    "several": ", quelques",
    "doubtful": "mars|mai|dec|oct",
    "in": "en|debut|fin|mi|mois de|mois d",
    "on": "le|du|au",
    "in_year": "en|annee|debut|fin|printemps|ete|automne|hiver",
    "ordinal": "er",
    "ago_before": "il y a",
    "last_after": "dernier|derniere|passe|passee",
    "this": "ce|cette",
    "past": "derniers|dernieres",
    "since": "depuis|depuis le",
    "from": "de|du|entre|entre le",
    "to": "a|au|et|et le",
    "not_after": "chaque",
    "not_before": "prochain",
}

SPANISH: Words = {
    "month": "enero|ene, febrero|feb, marzo|mar, abril|abr, mayo, junio|jun, julio|jul, agosto|ago, "
    "septiembre|setiembre|sept|sep, octubre|oct, noviembre|nov, diciembre|dic",
    "weekday": "lunes, martes, miercoles, jueves, viernes, sabado, domingo",
    "unit": "dia|dias, semana|semanas, mes|meses, ano|anos, fin de semana",
    "number": "un|una, dos, tres, cuatro, cinco, seis, siete, ocho, nueve, diez, once, doce, "
    "trece, catorce, quince, dieciseis, diecisiete, dieciocho, diecinueve",
    "tens": "veinte, treinta|treinta y, cuarenta|cuarenta y, cincuenta|cincuenta y, sesenta|sesenta y",
    "half": "medio",
    "near": "hoy|esta manana, ayer, anteayer|antier|antes de ayer, anoche",
    "several": "un par de, unos|unas|algunos|algunas|varios|varias",
    "doubtful": "mar|ago|mayo|sep|oct",
    "in": "en|durante|mes de|principios de|mediados de|finales de",
    "on": "el|del|al|dia",
    "in_year": "en|en el|ano|durante|principios de|finales de|primavera de|verano de|otono de|invierno de",
    "of": "de|del",
    "ordinal": "o",
    "ago_before": "hace",
    "last_before": "pasado|pasada",
    "last_after": "pasado|pasada",
    "this": "este|esta",
    "past": "ultimos|ultimas",
    "since": "desde|desde el",
    "from": "de|del|desde|entre|entre el",
    "to": "a|al|hasta|y|y el",
    "not_after": "cada|los|proximo|santo",
    "not_before": "que viene|proximo",
}

ITALIAN: Words = {
    "month": "gennaio|gen, febbraio|feb, marzo|mar, aprile|apr, maggio|mag, giugno|giu, luglio|lug, agosto|ago, "
    "settembre|set, ottobre|ott, novembre|nov, dicembre|dic",
    "weekday": "lunedi, martedi, mercoledi, giovedi, venerdi, sabato, domenica",
    "unit": "giorno|giorni, settimana|settimane, mese|mesi, anno|anni, fine settimana|weekend",
    "number": "un|una, due, tre, quattro, cinque, sei, sette, otto, nove, dieci, undici, dodici, "
    "tredici, quattordici, quindici, sedici, diciassette, diciotto, diciannove",
    "tens": "venti|vent, trenta|trent, quaranta, cinquanta, sessanta",
    "half": "mezzo|mezz",
    "near": "oggi|stamattina|stasera, ieri, altro ieri|altroieri|ieri l altro, stanotte",
    "several": "un paio di, qualche|alcuni|alcune|pochi|poche",
    "doubtful": "gen|mar|mag|giu|lug|ago|set",
    "in": "a|ad|in|nel|inizio|meta|fine|mese di",
    "on": "il|l|del|dal|al",
    "in_year": "nel|anno|inizio|fine|primavera|estate|autunno|inverno",
    "of": "del|dell|dello|della|di",
    "ordinal": "o",
    "ago_after": "fa",
    "last_before": "scorso|scorsa",
    "last_after": "scorso|scorsa|passato|passata",
    "this": "questo|questa|quest",
    "past": "ultimi|ultime",
    "since": "da|dal",
    "from": "da|dal|tra|fra|tra il",
    "to": "a|ad|al|e|e il",
    "not_after": "ogni|prossimo|prossima",
    "not_before": "prossimo|prossima",
}

PORTUGUESE: Words = {
    "month": "janeiro|jan, fevereiro|fev, marco|mar, abril|abr, maio|mai, junho|jun, julho|jul, agosto|ago, "
    "setembro|set, outubro|out, novembro|nov, dezembro|dez",
    "weekday": "segunda feira, terca feira|terca, quarta feira, quinta feira, sexta feira, sabado, domingo",
    "unit": "dia|dias, semana|semanas, mes|meses, ano|anos, fim de semana|final de semana",
    "number": "um|uma, dois|duas, tres, quatro, cinco, seis, sete, oito, nove, dez, onze, doze, "
    "treze, catorze|quatorze, quinze, dezesseis|dezasseis, dezessete|dezassete, dezoito, dezenove|dezanove",
    "tens": "vinte|vinte e, trinta|trinta e, quarenta|quarenta e, cinquenta|cinquenta e, sessenta|sessenta e",
    "half": "meio",
    "near": "hoje, ontem, anteontem, noite passada",
    "several": ", uns|umas|alguns|algumas",
    "doubtful": "jan|marco|mar|mai|ago|set|out|dez",
    "in": "em|durante|mes de|inicio de|meados de|fim de|final de",
    "on": "em|dia",
    "in_year": "em|ano de|durante|inicio de|fim de|final de|primavera de|verao de|outono de|inverno de",
    "of": "de|do|da",
    "ordinal": "o",
    "ago_before": "ha|faz",
    "ago_after": "atras",
    "last_before": "passado|passada",
    "last_after": "passado|passada",
    "this": "este|esta|neste|nesta|deste|desta",
    "past": "ultimos|ultimas",
    "since": "desde",
    "from": "de|entre",
    "to": "a|ate|e",
    "not_after": "cada|todo|toda|proximo|proxima|santo",
    "not_before": "que vem",
}

DUTCH: Words = {
    "month": "januari|jan, februari|feb, maart|mrt, april|apr, mei, juni|jun, juli|jul, augustus|aug, "
    "september|sept|sep, oktober|okt, november|nov, december|dec",
    "weekday": "maandag, dinsdag, woensdag, donderdag, vrijdag, zaterdag, zondag",
    "unit": "dag|dagen, week|weken, maand|maanden, jaar|jaren, weekend",
    "number": "een, twee, drie, vier, vijf, zes, zeven, acht, negen, tien, elf, twaalf, "
    "dertien, veertien, vijftien, zestien, zeventien, achttien, negentien",
    "tens": "twintig, dertig, veertig, vijftig, zestig",
    "half": "een half|half",
    "near": "vandaag|vanochtend|vanmorgen|vanmiddag|vanavond, gisteren|gister|gisteravond, eergisteren, vannacht",
    "several": ", een paar|enkele|paar",
    "doubtful": "jan|dec|sep",
    "in": "in|begin|half|eind|tot",
    "on": "op|van|tot",
    "in_year": "in|jaar|begin|eind|lente van|zomer van|herfst van|winter van",
    "of": "van",
    "ordinal": "e|ste|de",
    "ago_after": "geleden",
    "last_before": "vorig|vorige|afgelopen",
    "this": "deze|dit",
    "past": "afgelopen|laatste",
    "since": "sinds",
    "from": "van|tussen",
    "to": "tot|en|tot en met",
    "not_after": "elke|iedere|volgende|komende|aanstaande|goede",
}

LANGUAGES = (ENGLISH, GERMAN, FRENCH, SPANISH, ITALIAN, PORTUGUESE, DUTCH)

# The endings of months that are nothing else, and so need no other sign of being a date.
SURE_ENDINGS = ("ber", "bre", "bro", "uary", "uar", "uari", "vrier", "anvier", "enero", "brero", "naio", "braio")

# "hier" is "yesterday" in French, but "here" in German and Dutch. It counts only beside one of these.
FRENCH_SIGNS = "ai|avons|avez|j|que|qu|quoi|quel|quelle|nous|vous|le|la|les|d|fait|dit|parle|est|etait|depuis|mon|ma"

# A number is an amount if one of these follows it, and a version or an identifier if one of those comes before it.
AMOUNTS = (
    "%|$|€|£|¥|k|m|g|kg|mg|km|cm|mm|ml|ms|kb|mb|gb|tb|px|x|percent|prozent|usd|eur|euro|euros|dollar|dollars|pounds"
    "|words|worter|wortern|mots|palabras|parole|palavras|woorden|characters|chars|zeichen|tokens|bytes|pixels|lines"
    "|rows|pages|steps|schritte|items|units|files|users|people|cases|calories|kcal|miles|meters|metres|meter|cup|cups"
    "|inch|times|seconds|minutes|hours|days|weeks|months|years|iterations|epochs|requests|records|samples"
)
LABELS = "$|€|£|¥|#|v|version|versao|versione|versie|release|build|firmware|update|port|room|number|section|chapter"
