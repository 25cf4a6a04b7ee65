"""Dates in queries: which days each wording names, and what must not be read as a date."""

from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keepmind._util.clock import to_micros
from keepmind.recall.ranking.date_words import LANGUAGES
from keepmind.recall.ranking.dates import named_dates
from tests.support.stores import user

NOW = datetime(2026, 12, 16, 15, tzinfo=UTC)  # A Wednesday.
CALENDAR = [date(2023, 1, 1) + timedelta(number) for number in range((NOW.date() - date(2023, 1, 1)).days + 1)]
NOONS = np.array([to_micros(datetime.combine(day, time(12), UTC)) for day in CALENDAR])


def boosted(query):
    return [str(day) for day, gain in zip(CALENDAR, named_dates(query, NOW).boost(NOONS), strict=True) if gain > 0]


def each_of(table):
    return [(query, expected) for expected, queries in table.items() for query in queries.split("|")]


DAYS = {
    "2026-03-14": "dinner on 14 March 2026|March 14th, 2026|the 14th of March, 2026|14 Mar 2026|14-Mar-2026|14March2026"
    "|March 14,2026|Was war am 14. März 2026?|14. MAERZ 2026|14. Ma\u0308rz 2026|le 14 mars 2026|14 de marzo de 2026"
    "|il 14 marzo 2026|14 de março de 2026|op 14 maart 2026|14.03.2026|14.3.2026|14. 3. 2026|14/03/2026"
    "|3/14/2026|14-03-2026"
    "|14/03/26|am 14.03.26|2026-03-14|2026/3/14|at 2026-03-14T10:00:00Z|在2026年3月14日|在2026-03-14的|(14.03.2026)"
    "|Saturday, 14 March 2026|14 March this year|14 March '26|on '14 March 2026'",
    "2023-11-03 2024-11-03 2025-11-03 2026-11-03": "am 3.11.|Was war am 03.11.?",
    "2026-12-01": "fifteen days ago|il y a quinze jours|hace quince días|quindici giorni fa",
    "2026-11-24": "twenty-two days ago|il y a vingt-deux jours|vinte e dois dias atrás",
    "2026-11-16": "thirty days ago|vor dreißig Tagen|hace treinta días",
    "2026-03-04 2026-04-03": "03/04/2026",
    "2025-03-03 2025-04-10": "on 3 March 2025 and 10 April 2025"
    "|I moved it from 3 March 2025, and later to 10 April 2025",
    "2026-04-03": "03.04.2026",
    "2023-05-01 2024-05-01 2025-05-01 2026-05-01": "on May 1|1st May|le 1er mai|am 1. Mai|am 01.05.|el 1º de mayo"
    "|what about 1 may",
    "2026-12-16": "today|heute|aujourd'hui|hoy|oggi|hoje|vandaag|this morning",
    "2026-12-15": "yesterday's lunch|gestern|Qu'ai-je dit hier ?|hier soir|ayer|ieri|ontem|gisteren|on Tuesday",
    "2026-12-14": "the day before yesterday|vorgestern|avant-hier|anteayer|l'altro ieri|anteontem|eergisteren|Monday"
    "|two days ago|2 days back|vor 2 Tagen|il y a deux jours|hace dos días|due giorni fa|há dois dias"
    "|twee dagen geleden",
    "2026-12-11": "last Friday|letzten Freitag|vendredi dernier|el viernes pasado|venerdì scorso|na sexta-feira passada"
    "|afgelopen vrijdag",
    "2026-12-07 2026-12-14": "last Monday",
    "2026-12-08": "Tuesday last week|am Dienstag letzter Woche",
}
PERIODS = {
    "2026-03-01 2026-03-31": "What did I do last March?|March 2026|this March|im März 2026|letzten März|en mars dernier"
    "|en marzo pasado|lo scorso marzo|em março passado|afgelopen maart|2026-03|03/2026",
    "2025-12-01 2025-12-31": "last December|in December of last year|im Dezember letzten Jahres"
    "|en diciembre del año pasado",
    "2026-09-01 2026-10-01": "three months ago|3 months ago|vor drei Monaten|il y a trois mois|hace tres meses"
    "|tre mesi fa|há três meses|três meses atrás|drie maanden geleden",
    "2026-06-01 2026-07-01": "six months ago|half a year ago|vor einem halben Jahr|hace medio año"
    "|een half jaar geleden",
    "2026-11-16 2026-12-16": "the last thirty days",
    "2025-01-01 2025-12-31": "last year|letztes Jahr|l'année dernière|el año pasado|l'anno scorso|no ano passado"
    "|vorig jaar",
    "2024-01-01 2024-12-31": "in 2024|im Jahr 2024|Was habe ich 2024 gemacht?|en 2024|nel 2024|em 2024",
    "2026-12-07 2026-12-13": "last week|letzte Woche|la semaine dernière|la semana pasada|la settimana scorsa"
    "|na semana passada|vorige week",
    "2026-11-01 2026-11-30": "last month|letzten Monat|le mois dernier|el mes pasado|il mese scorso|vorige maand",
    "2026-12-12 2026-12-13": "last weekend|le week-end dernier|el fin de semana pasado",
    "2026-12-02 2026-12-16": "in the past two weeks|the last 14 days|in den letzten zwei Wochen"
    "|ces deux dernières semaines|las últimas dos semanas",
    "2026-12-11 2026-12-14": "a few days ago|vor ein paar Tagen|il y a quelques jours|qualche giorno fa",
    "2026-10-01 2026-12-16": "since October|seit Oktober|depuis octobre|desde octubre",
    "2025-03-03 2025-04-10": "from 3 March 2025 to 10 April 2025|between 2025-03-03 and 2025-04-10"
    "|vom 3.3.2025 bis zum 10. April 2025|du 3 mars 2025 au 10 avril 2025"
    "|del 3 de marzo de 2025 al 10 de abril de 2025",
    "2024-11-01 2025-02-28": "from November 2024 to February 2025",
    "2025-03-01 2025-05-31": "between March and May 2025|von März bis Mai 2025|de marzo a mayo de 2025",
}
NO_DATES = (
    "May I go hiking?|this may help|Option 2 may fail on Linux|we march 5 miles a day|Is there life on Mars?"
    "|What is in April's bag?|Did Jan call?|ask June|flights to Rio de Janeiro|Ho parlato con Marco|non ci vado mai"
    "|Was haben wir hier besprochen?|Wat staat hier?|take 2 out|set 5 timers|3 out of 5|long ago|the 5 set menus"
    "|Python 3.11|upgrade to 3.11.10|on 3.11|version 1.2.2026|v1.2.2026|Ubuntu 24.04.01|release 2024.03.14"
    "|10.12.14.2026|192.168.1.10|add 3/4 cup|open 24/7|a 50/50 split|$2024|in 2000 words|in 2024 tokens|in 2048"
    "|it costs 14.03|1.403.2026|14,03|port 2024|INV-2026-03|POL-2026-03-14|report_2026-03-14.pdf|call 555-12-2026"
    "|99/99/2026|31.02.2026|9999-99-99|every Monday|next Friday|Black Friday|my last year at school"
    "|the last day of the trip|twice a week|for three months|a segunda opção|GPT-4 may|¿Qué hay en mar abierto?"
)


@pytest.mark.parametrize(("query", "days"), each_of(DAYS))
def test_a_named_day(query, days):
    assert boosted(query) == days.split()


@pytest.mark.parametrize(("query", "ends"), each_of(PERIODS))
def test_a_named_period(query, ends):
    first, last = ends.split()
    assert boosted(query) == [str(day) for day in CALENDAR if first <= str(day) <= last]


@pytest.mark.parametrize("query", NO_DATES.split("|"))
def test_words_versions_and_amounts_are_no_dates(query):
    found = named_dates(query, NOW)
    assert not found and found.rest == query


def test_a_ranges_start_takes_the_year_that_fits_its_end():
    found = named_dates("from 20 December to 10 January 2026", NOW)
    assert found.periods == [(date(2025, 12, 20), date(2026, 1, 10))]


def test_the_rest_lacks_only_the_dates():
    found = named_dates("May I see what Ann cooked on 14 March 2026 or vor drei Monaten?", NOW)
    assert found.rest.split() == ["May", "I", "see", "what", "Ann", "cooked", "or", "?"]


@pytest.mark.parametrize(("query", "hours"), [("2026-03-08", 23), ("2026-11-01", 25), ("yesterday", 24)])
def test_a_day_runs_from_midnight_to_midnight_in_the_zone(query, hours):
    now = datetime(2026, 12, 16, 20, tzinfo=ZoneInfo("America/Los_Angeles"))
    day = date(2026, 12, 15) if query == "yesterday" else date.fromisoformat(query)
    start = to_micros(datetime.combine(day, time.min, now.tzinfo))
    end = start + hours * 3_600_000_000
    gains = named_dates(query, now).boost(np.array([start - 1, start, end - 1, end]))
    assert (gains > 0).tolist() == [False, True, True, False]


WORDS = sorted(
    {each for words in LANGUAGES for listed in words.values() for each in listed.replace(",", "|").split("|")}
)
NUMBERS = ["0", "1", "29", "31", "999", "0000", "1900", "2024", "2199", "9999", "29.02.2023", "1/1/00", "²", "٣", "年"]


@given(st.lists(st.sampled_from(WORDS) | st.sampled_from(NUMBERS) | st.text(max_size=3), max_size=30))
def test_no_query_is_an_error(words):
    ends = np.array([to_micros(each.replace(tzinfo=UTC)) for each in (datetime.min, datetime.max)])  # noqa: DTZ901
    assert not named_dates(" ".join(words), NOW).boost(ends).any()


@pytest.mark.parametrize("written", ["14 March 2026", "14. März 2026", "14 de marzo de 2026", "14.03.2026"])
def test_recall_finds_the_day_however_it_is_written(alice, written):
    alice.conversations.open().append(
        [user(f"Dinner {day}", timestamp=f"2026-03-{day}T12:00Z") for day in (13, 14, 15)]
    )
    hit = alice.recall(f"dinner {written}")[0]
    assert (hit.excerpt, hit.parts.date) == ("Dinner 14", 5)


def test_recall_counts_back_from_today(alice):
    now = datetime.now(UTC)
    for days in (200, 91, 10):
        alice.conversations.open().append([user(f"A concert, {days}", timestamp=now - timedelta(days))])
    assert [hit.excerpt for hit in alice.recall("three months ago")] == ["A concert, 91"]
