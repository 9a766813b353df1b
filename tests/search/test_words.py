"""What an approver types finds what they saw, and the index never hides a match."""

import random

import pytest

from agui_hitl.storage.words import Words, terms_of

FOUND = {
    "Refund order A-3004": ["A-3004", "3004", "a-3004", "a3004", "#3004", "ORDER refund", "refu"],
    "To Buyer.One+shop@example.com": ["buyer.one+shop@example.com", "example.com", "@exam"],
    "1250.5": ["1250.5", "1,250.50", "$1250.50", "1250"],
    "Pay €1,250.00": ["1250", "1,250", "1250.0", "250"],
    "2024.05.10": ["05.10", "2024"],
    "請求書を東京支店へ送る": ["東京", "支店へ", "京"],
    "订单A3004退款": ["退款", "3004", "订单a-3004"],
    "คืนเงินให้ลูกค้า": ["ลูกค้า", "เงิน"],
    "환불을 요청합니다": ["환불"],
    "Straße in İstanbul, Café": ["STRASSE", "istanbul", "ISTANBUL", "cafe", "cafe\u0301"],
    "Søren of Łódź, for Đorđe": ["soren", "SØREN", "lodz", "dorde"],
    "Возврат οδός": ["возврат", "ΟΔΟΣ"],
    "धनवापसी ٣٠٠٤": ["धनवा", "3004"],
    "\uff21\uff22\uff23 ｶﾞｽ": ["abc", "ガス"],
}
MISSED = {
    "Refund order A-3004": ["B-3004", "004", "3005", "refund invoice", "fund", "re", "-", "\ud800"],
    "B-3004 and A-1": ["A-3004"],
    "495": ["49.00"],
    "東京支店": ["京東"],
}


@pytest.mark.parametrize("text", FOUND)
def test_what_is_found(text):
    for typed in FOUND[text]:
        assert Words(typed).occur_in(text), typed
        assert set(Words(typed).terms) <= terms_of(text), typed


@pytest.mark.parametrize("text", MISSED)
def test_what_is_not(text):
    assert [typed for typed in MISSED[text] if Words(typed).occur_in(text)] == []


def test_every_match_is_listed_under_the_terms_that_are_looked_up():
    chance, matches = random.Random(16), 0
    pieces = [*"ab10 .,-東京ßİ", "000", ",000", "abcabcabc", ".50"]
    for _ in range(20_000):
        text = "".join(chance.choices(pieces, k=12))
        start = chance.randrange(len(text))
        words = Words(text[start : start + chance.randint(1, 30)])
        if words.occur_in(text):
            matches += 1
            assert set(words.terms) <= terms_of(text), (text, words.terms)
    assert matches > 5_000
