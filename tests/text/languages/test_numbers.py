"""Each kind of number in each language. The readings are model-labelled.

A row is `written => spoken`. A row with no arrow must be left as it is, for the model to read.
"""

import pytest

from legato.contract.text import TextNeeds
from tests.support.texts import read_all, segments

TABLES = {
    "de": """
        Wählen Sie die 1. Für Hilfe die 2. => Wählen Sie die eins. Für Hilfe die zwei.
        vom 3.-5. Juni => vom dritten bis fünften Juni
        in der 2. Etage, der 3. Platz => in der zweiten Etage, der dritte Platz
        jeder 2. Deutsche, an 3. Stelle => jeder zweite Deutsche, an dritter Stelle
        unser 25. Jubiläum => unser fünfundzwanzigstes Jubiläum
        Ludwig XIV. kam am 14.03. an => Ludwig der Vierzehnte kam am vierzehnten März an
        Mo-Fr 9-12:30 Uhr => Montag bis Freitag neun bis zwölf Uhr dreißig
        von 8.30 bis 12.00 Uhr => von acht Uhr dreißig bis zwölf Uhr
        2:1 nach 1:45 Std. => zwei zu eins nach einer Stunde fünfundvierzig Minuten.
        nur 12,- € oder 0,99 €/kg => nur zwölf Euro oder neunundneunzig Cent pro Kilogramm
        0,85 USD und 3 Mio. € => null Komma acht fünf US-Dollar und drei Millionen Euro
        für 1 Tag, 1 neue Mail, Gleis 1 Süd => für einen Tag, eine neue Mail, Gleis eins Süd
        zwischen 3-5 °C => zwischen drei und fünf Grad Celsius
        Schritt 1 – 200 g Mehl => Schritt eins – zweihundert Gramm Mehl
        1½ l, 3/4 kg, Seite 3/10 => eineinhalb Liter, drei Viertel Kilogramm, Seite drei von zehn
        1989, aber 1900 Gäste => neunzehnhundert neunundachtzig, aber eintausend neunhundert Gäste
        die 80er, 3x täglich, 3 x 4 m => die achtziger, dreimal täglich, drei mal vier Meter
        10 - 4 = 6, UTC-3 => zehn minus vier gleich sechs, UTC minus drei
        Der Code ist AB-123. => Der Code ist A B, eins zwei drei.
        Der Code hat 5000 Zeilen. => Der Code hat fünftausend Zeilen.
        Weg 4, 50674 Köln => Weg vier, fünf null sechs sieben vier Köln
        2.5.1, 4K, A7, v2.0, 24/7, 2023/24, x.de/2024/05
    """,
    "de-CH": "1'250.50 Fr. => eintausend zweihundert fünfzig Franken fünfzig Rappen.",
    "es": """
        9:00-18:00 h, a la 1:15 => nueve a dieciocho horas, a la una y cuarto
        a las 5 p. m. en punto => a las cinco de la tarde en punto
        2.000.000 € y 12 M€ => dos millones de euros y doce millones de euros
        21 %, 21 días, 21 noches => veintiuno por ciento, veintiún días, veintiuna noches
        21 mil, 1.000.000 votos, 200 turistas => veintiún mil, un millón de votos, doscientos turistas
        200.000 personas => doscientas mil personas
        La página 1 muestra 1 de 3. => La página uno muestra uno de tres.
        Llame al 912 345 678. => Llame al nueve uno dos, tres cuatro cinco, seis siete ocho.
        del 3-5 de junio => del tres al cinco de junio
        Ganó 3-1 en el siglo XXI. => Ganó tres a uno en el siglo veintiuno.
        3° piso, 30º C, 800.ª => tercer piso, treinta grados Celsius, octingentésima
        3/4 taza, 1/12 => tres cuartos de taza, un doceavo
        El 7 ha ganado 5 ha de tierra. => El siete ha ganado cinco hectáreas de tierra.
        1,250 km => uno coma doscientos cincuenta kilómetros
    """,
    "es-MX": """
        1,250 km => mil doscientos cincuenta kilómetros
        $3.50 => tres pesos con cincuenta centavos
    """,
    "es-PA": "el 03/04/2025 => el cuatro de marzo de dos mil veinticinco",
    "fr": """
        de 9h-12h30, à 21h01 => de neuf heures à douze heures trente, à vingt-et-une heures une
        06 12 34 05 78 => zéro six, douze, trente-quatre, zéro cinq, soixante-dix-huit
        12€50 et 2 M€ => douze euros et cinquante centimes et deux millions d'euros
        en 2020 M. Roy => en deux mille vingt M. Roy
        la 1re, la 2de, le 81e => la première, la seconde, le quatre-vingt-unième
        les 17/18 juin => les dix-sept, dix-huit juin
        2 l'ont fait, 3/4 l => deux l'ont fait, trois quarts de litre
        1 frère, 1 sœur, 1 disque, 7j/7 => un frère, une sœur, un disque, sept jours sur sept
        15/20, 16 Go => quinze sur vingt, seize gigaoctets
        Ce, Le, Vie, les années 80s
    """,
    "fr-BE": "70 ans => septante ans",
    "it": """
        -1.250,50 € => meno mille duecentocinquanta euro e cinquanta centesimi
        alle 9.15, 2° piano, 3 mln € => alle nove e quindici, secondo piano, tre milioni di euro
        3-5 giorni, 90 mq => da tre a cinque giorni, novanta metri quadrati
    """,
    "pt": """
        -R$ 2,50 => menos dois reais e cinquenta centavos
        às 14h30, 2 h, 200 g => às catorze e trinta, duas horas, duzentos gramas
        R$ 5 mil, R$ 3 milhões => cinco mil reais, três milhões de reais
    """,
    "pt-PT": "16 km => dezasseis quilómetros",
    "nl": """
        in 1999 € 1,50 => in negentienhonderd negenennegentig één euro vijftig cent
        om 9.15, -5°, 2 t/m 5 => om negen uur vijftien, min vijf graden, twee t/m vijf
    """,
    "pl": """
        1 km, 2 km, 5 km => jeden kilometr, dwa kilometry, pięć kilometrów
        do 2 km, po 2 km, za 1 h => do dwóch kilometrów, po dwóch kilometrach, za jedną godzinę
        -22,05 zł => minus dwadzieścia dwa złote pięć groszy
        o 2:05, 23:00 => o drugiej zero pięć, dwudziesta trzecia
        w 2003 r. wygrał => w dwa tysiące trzecim roku wygrał
        o godz. 9:00 ok. 5 tys. € => o godz. dziewiątej ok. pięciu tysięcy euro
        5 osób
    """,
    "ru": """
        1 мин, 2 км, 5 % => одна минута, два километра, пять процентов
        до -3 °C, при 22 °C => до минус трех градусов Цельсия, при двадцати двух градусах Цельсия
        2,5 кг за 3 млн руб => две целых пять десятых килограмма за три миллиона рублей
        с 9:00 до 18:00 => с девяти до восемнадцати часов
        в 1940 г. и 250 г муки => в тысяча девятьсот сороковом году и двести пятьдесят грамм муки
        к 3 мая 1900 года => к третьему мая тысяча девятисотого года
        5 кв. м за 5 тыс. ₽ => пять квадратных метров за пять тысяч рублей
        5 с половиной, 1/2
    """,
    "zh": """
        2个，第2个，2月2日，2.5个，2200元 => 两个，第二个，二月二日，二点五个，两千二百元
        2020-2025年，5000年历史 => 二零二零到二零二五年，五千年历史
        3月1日-5日，上午9:00-下午2:05 => 三月一日到五日，上午九点到下午两点零五分
        5元-10元，10-20%，-5~3℃ => 五元到十元，百分之十到二十，零下五到三摄氏度
        13812345678，请打119 => 幺三八，幺二三四，五六七八，请打幺幺九
        3-2-501，比分3:2，1/3 => 三杠二杠五零一，比分三比二，三分之一
        ¥1,280.00，5元/斤，10秒钟 => 一千二百八十元，五元每斤，十秒钟
        3:05:20 => 三点五分二十秒
        5G网络，v2.0
    """,
    "": """
        Der Zug hat 5 min Verspätung. => Der Zug hat fünf Minuten Verspätung.
        Il fait -5 degrés. 30! => Il fait moins cinq degrés. trente!
        O preço é de 25 €. Het kost 25 euro. => O preço é de vinte e cinco euros. Het kost vijfentwintig euro.
        Посылка весит только 2 кг. => Посылка весит только два килограмма.
        El tren surt a les 7 de la via 11.
        O teu pedido custa 25 euros e chega hoxe.
        Der er 3 beskeder til dig.
        Die trein vertrek om 7 uur van die stasie.
        Ваше замовлення коштує 250 гривень за 2 кг.
        Поръчката ви струва 25 лв и ще пристигне след 3 дни.
        Cena je 25 korun za 2 kg.
        Das ist gut. Juna lähtee klo 7 ja saapuu pian.
        価格は3500円です。 合計5個。
    """,
}
ROWS = [(language, row.strip()) for language, table in TABLES.items() for row in table.strip().splitlines()]


@pytest.mark.parametrize(("language", "row"), ROWS)
def test_reading(language, row):
    written, _, spoken = row.partition(" => ")
    settings = {"language": language, "split": "sentence", "needs": TextNeeds(keeps_punctuation=True)}
    assert " ".join(segments(written, **settings)) == (spoken or written)
    assert " ".join(segments(*written, **settings)) == (spoken or written)


def test_each_written_word_of_an_amount_has_a_part_of_its_reading():
    (segment,) = read_all("Nur 3 € heute", language="de")
    said = [(word.text, segment.text[word.spoken_start : word.spoken_end]) for word in segment.words]
    assert said == [("Nur", "Nur"), ("3", "drei"), ("€", "Euro"), ("heute", "heute")]


def test_a_phonemiser_keeps_the_french_plus_sign_whose_word_it_would_misread():
    assert segments("2 + 2", language="fr") == ["deux plus deux"]
    assert segments("2 + 2", language="fr", needs=TextNeeds(ipa=True)) == ["deux + deux"]
