"""Kinds of text that speech servers misread, each with its neighbours that must not be taken for it."""

import re

import pytest

from legato.contract.text import TextNeeds
from tests.support.texts import segments


def table(text, **settings):
    """Rows of `written => spoken`. `⏎` is a line break, and `|` in the reading a cut."""
    rows = [re.split(r"\s+=>\s*", line.strip()) for line in text.strip().splitlines()]
    return [
        pytest.param(written.replace("⏎", "\n"), spoken, settings, id=written) for written, spoken in rows
    ]


CODES = """
    Order #A1234, #NYC2024 => Order number A-one two three four, hashtag NYC twenty twenty-four
    Your verification code is 730418. => Your verification code is seven three zero four one eight.
    4821 is your login code. => four eight two one is your login code.
    The code we sent to your phone is 4821. => The code we sent to your phone is four eight two one.
    Your PIN:⏎⏎`1984` => Your PIN: | one nine eight four
    Enter the code 482-913 now. => Enter the code four eight two, nine one three now.
    Codes 1234 and 5678 => Codes one two three four and five six seven eight
    the card ending in 2025 => the card ending in two zero two five
    Visa ****5093 => Visa, five zero nine three
    The ZIP code is 60614. => The ZIP code is six zero six one four.
    Order #48213 shipped. => Order number four eight two one three shipped.
    Your booking reference is KT4926. => Your booking reference is K T four nine two six.
    Use promo code SAVE20. => Use promo code SAVE two zero.
    3500 people came. => three thousand five hundred people came.
    The order total is 3500. => The order total is three thousand five hundred.
    The code has 3500 lines. => The code has three thousand five hundred lines.
    The lease ends in 2025. => The lease ends in twenty twenty-five.
    1250 people => one thousand two hundred fifty people
    The population is 451903. => The population is four hundred fifty-one thousand nine hundred three.
    Room 101 => Room one oh one
"""
PHONES = """
    (415)-555-0134 => four one five, five five five, zero one three four
    415‑555‑0134 => four one five, five five five, zero one three four
    415–555–0134 x22 => four one five, five five five, zero one three four extension two two
    415/555-0134 => four one five, five five five, zero one three four
    Text 12345 to join. => Text one two three four five to join.
    1-800-FLOWERS => one, eight hundred, FLOWERS
    Call 300 people. => Call three hundred people.
"""
RANGES = """
    8:30 AM - 6:00 PM => eight thirty AM to six PM
    10 AM EST - 2 PM => ten AM EST to two PM
    noon–2pm => noon to two PM
    Allow 3 - 5 business days. => Allow three to five business days.
    from 9 - 5 => from nine to five
    between 3-5 days => between three and five days
    Monday–Friday => Monday to Friday
    $50K-$70K => fifty thousand dollars to seventy thousand dollars
    $50-70K => fifty to seventy thousand dollars
    60°F – 75°F => sixty degrees Fahrenheit to seventy-five degrees Fahrenheit
    the 1970s-1980s => the nineteen seventies to nineteen eighties
    Jan 5 - Feb 10 => January fifth to February tenth
    2019–present => twenty nineteen to present
    We won 3-1. => We won three to one.
    It was great - 5 people came - and we left. => It was great, five people came, and we left.
    Step 1 - 5 minutes => Step one, five minutes
    In 2020 — 3 years later => In twenty twenty, three years later
    Tuesday - 9 AM => Tuesday, nine AM
"""
LABELS = """
    Errors 401 and 403, or a 529 plan => Errors four oh one and four oh three, or a five twenty-nine plan
    It returned a 503. We saw 250 errors. => It returned a five oh three. | We saw two hundred fifty errors.
    Flight 1482 boards now. => Flight fourteen eighty-two boards now.
    Ports 80 and 443, or port 27017 => Ports eighty and four forty-three, or port two seven zero one seven
    We train 250 people. => We train two hundred fifty people.
    Text 988 now. 911 people came. => Text nine eight eight now. | nine hundred eleven people came.
    It is 1024x768. => It is ten twenty-four by seven sixty-eight.
    What is 125 x 200? => What is one hundred twenty-five times two hundred?
    an F-150, or 0x1F => an F-one fifty, or zero x one F
"""
PAIRS = """
    BP 90/60 mmHg => BP ninety over sixty millimeters of mercury
    the 50/30/20 rule and the 80/20 rule => the fifty thirty twenty rule and the eighty twenty rule
    You scored 40/60. It was 18/24. => You scored forty out of sixty. | It was eighteen out of twenty-four.
    They went 10-7 last season. => They went ten and seven last season.
    The season is 3-4 months. => The season is three to four months.
    10:00/mile or 5:30 min/km => ten minutes per mile or five thirty per kilometer
    The offer is valid until 11/28. => The offer is valid until November twenty-eighth.
    Your license is good until 08/27. => Your license is good until August twenty-seven.
"""
AS_ADJECTIVES = """
    3/4-inch ply and a 1/4 lb burger => three quarter-inch ply and a quarter pound burger
    two 500 mg tablets, your $50 credit => two five hundred milligram tablets, your fifty dollar credit
    The 5 kg you lost. The $20 went. => The five kilograms you lost. | The twenty dollars went.
    €0.50, $0.50, A$0.75 => fifty euro cents, fifty cents, seventy-five Australian cents
"""
KEYS_AND_FLAGS = """
    Use `*args` or `*.py` => Use star args or star dot py
    Press the * key, or use *69. => Press the star key, or use star sixty-nine.
    It is *50 percent* off. Enter 3 * 4. => It is fifty percent off. | Enter three times four.
    tar -xzf, `java -version`, --dry-run => tar dash X.Z.F, java dash version, dash dash dry-run
    Fine -maybe not. So y = -x => Fine maybe not. | So y equals minus x
"""
JOINED_AND_SHOUTED = """
    Seen www.a.org?It is new. => Seen a dot org? | It is new.
    Got it.OK, $5.Go.**Next** one?Yes! => Got it. | OK, five dollars. | Go. | Next one? | Yes!
    See a.org.Your turn. => See a dot org. | Your turn.
    Jo.Smith@a.org, Node.Js, ASP.NET, `a.Run` => Jo dot Smith at a dot org, Node.Js, ASP.NET, a.Run
    DON'T DO IT. CALL THE FBI NOW. => Don't do it. | Call the FBI now.
    US IT firms join THE US ARMY => US IT firms join the US army
    Son $15 USD, US$ 20 => Son fifteen dollars, twenty dollars
"""
DAYS_AND_MONTHS = """
    As of 3/31 it is 4/29. => As of March thirty-first it is four twenty-nine.
    Open Mon-Fri only. => Open Monday to Friday only.
    See you on Wed, Jan 15. => See you on Wednesday, January fifteenth.
    Jan–Mar => January to March
    Sat & Sun, or Tues. at noon => Saturday and Sunday, or Tuesday at noon
    Mon/Wed/Fri => Monday, Wednesday, Friday
    Open on Sat. Bring a coat. => Open on Saturday. | Bring a coat.
    In Feb. we go. => In February we go.
    Jan sat in the Sun. => Jan sat in the Sun.
    born on 11/17/05 => born on November seventeenth, oh five
    due 3/15 => due March fifteenth
    It expires 03/27. => It expires March twenty-seven.
    It took 1:02:03. => It took one hour two minutes and three seconds.
    2h 30m => two hours and thirty minutes
"""
HIDDEN = """
    <think>⏎They want the hours.⏎</think>⏎⏎We open at nine. => We open at nine.
    <Thinking>Refuse.</Thinking>It is on its way. => It is on its way.
    <details type="reasoning" done="true">⏎<summary>4 s</summary>⏎> Hm.⏎</details>⏎Sunny. => Sunny.
    <details><summary>More</summary>Sunny.</details> => More. | Sunny.
    One moment. <tool_call>{"name": "look"}</tool_call> Found it. => One moment. | Found it.
    <function=look>{"a": 1}</function>Sunny. => Sunny.
    <|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Hi. => Hi.
    [THINK]Hm.[/THINK]Hi. [TOOL_CALLS][{"name": "look"}] => Hi.
    ```tool_code⏎look()⏎```⏎Hi. => Hi.
    Hi. <think>It was never closed. => Hi.
    Hello <!-- draft only --> again.<script>alert(1)</script> => Hello again.
    Use the `<think>` tag. => Use the think tag.
"""
TAGS = """
    Replace <API_KEY> with it, in <folder> now. => Replace API KEY with it, in folder now.
    Fine <laugh>. The <sigh> tag works. => Fine. | The sigh tag works.
    <speak><prosody rate="slow">Hello there.</prosody></speak> => Hello there.
    <emotion value="calm"/><speed ratio="0.95"/><volume ratio="2"/>Thanks. => Thanks.
    Press <kbd>Enter</kbd>, un<b>believ</b>able<noise/>one. => Press Enter, unbelievable one.
    <s>One</s><s>Two</s> => One. | Two.
    <ul><li>Apples</li><li>Pears</li></ul> => Apples. | Pears.
    <h1>First</h1><div>Second<br>Third</div> => First. | Second. | Third.
    <table><tr><td>Tea</td><td>Hot</td></tr><tr><td>Ale</td></tr></table> => Tea, Hot. | Ale.
    Type <your name> in List<String>. => Type your name in List String.
    if a<b and c>d => if a is less than b and c is greater than d
    It&#x27;s &#X22;tea&#34; &amp;amp; cake &mdash; &euro;5 => It's "tea" and cake, five euros
"""
MATHS = r"""
    So $x = 5$ and $y = 12$. => So x equals five and y equals twelve.
    It costs $5 and $10. => It costs five dollars and ten dollars.
    $\pi r^2$ => pi r squared
    \(\frac{3}{4}\) of it => three quarters of it
    The answer is \boxed{42}. => The answer is forty-two.
    $$\frac{a + 1}{2m} \leq \sqrt{x_1}$$ => a plus one over two m is at most the square root of x one
    \[ 3 \times 10^{-8} \] => three times ten to the power of minus eight
    $90^\circ$ and $5 \text{ kg}$ => ninety degrees and five kilograms
    $\int_0^1 x \, dx$ => the integral from zero to one, x d x
    What is 10 - 4? => What is ten minus four?
    8 - 3 is 5 => eight minus three is five
    Then x - 3 = 9. => Then x minus three equals nine.
    2x - 1 = -5 => two x minus one equals minus five
    x² - 4 => x squared minus four
    12 / 4 => twelve divided by four
    10²³ atoms => ten to the power of twenty-three atoms
    2**8 or 1e-5 => two to the power of eight or one times ten to the power of minus five
    a 5/16 inch bit => a five sixteenth inch bit
    a 1/4th slice, 1/3rd, 2/3rds => a one quarter slice, one third, two thirds
    1-1/2 or ⅚ => one and a half or five sixths
    120/80 and 4.5/5 => one hundred twenty over eighty and four point five out of five
"""
CITATIONS = """
    Press [1] for sales, [2] for help. => Press, one, for sales, two, for help.
    It opened in spring[1][2]. => It opened in spring.
    Sales rose.[1] Costs fell [2, 3]. => Sales rose. | Costs fell.
    Sales rose 4%【3:0†source】. => Sales rose four percent.
    Ice melts at zero.² Water¹ boils.<sup>3</sup> => Ice melts at zero. | Water boils.
    Known[citation needed] [1](https://a.org) [^note]. => Known.
    Press [1] for x[2]. => Press, one, for x, two.
"""
ROMAN = """
    World War II ended. => World War two ended.
    Read Act Ⅳ and Chapters I-III. => Read Act four and Chapters one to three.
    Type II diabetes => Type two diabetes
    Henry VIII saw Super Bowl LVIII. => Henry the eighth saw Super Bowl fifty-eight.
    Give IV fluids, size XL, to Malcolm X => Give IV fluids, size XL, to Malcolm X
    the part I like => the part I like
"""
PLACES = """
    42 Oak St, near 12 Pine Rd => forty-two Oak Street, near twelve Pine Road
    It is at 9 Lake Dr in town. => It is at nine Lake Drive in town.
    350 W 42nd St, Apt 4B => three fifty West forty-second Street, Apartment four B
    Austin, TX 78701 => Austin, Texas seven eight seven zero one
    She lives on Elm Dr. Bring a coat. => She lives on Elm Drive. | Bring a coat.
    Ask the Dr. about it. => Ask the Doctor about it.
    On Monday Dr. Lee is in St Louis. => On Monday Doctor Lee is in Saint Louis.
    Ann Lee, MD => Ann Lee, MD
    AT&T or M&Ms => A-T and T or M and M's
    I said no. 5 people left. => I said no. | five people left.
"""
UNITS_AND_MONEY = """
    1/2 tsp of salt => half a teaspoon of salt
    ¼ lb of ham => one quarter of a pound of ham
    900 sq ft or 20 sq. m => nine hundred square feet or twenty square meters
    50 mcg, or 5 mg/kg/day => fifty micrograms, or five milligrams per kilogram per day
    He is 5'11" or 6 ft 2 in. => He is five foot eleven or six feet two inches.
    a 55" TV and a 6-ft pole => a fifty-five inch TV and a six foot pole
    21ºC => twenty-one degrees Celsius
    Bake at 350F. => Bake at three hundred fifty degrees Fahrenheit.
    2 in 5 have 5G => two in five have five G
    $3b or £2.5m => three billion dollars or two point five million pounds
    ₹1,50,000 or Rs. 5 lakh => one hundred fifty thousand rupees or five lakh rupees
    ₽300, ₺20, CHF 5 => three hundred rubles, twenty lira, five Swiss francs
    €1.234,56 => one thousand two hundred thirty-four euros and fifty-six cents
    a $5 bill => a five dollar bill
    PHP 8 => PHP eight
"""
EMOJI = """
    | Export | ❌ | ✅ |⏎| Sync | 👍 | ✖️ |⏎ => Export, no, yes. | Sync, yes, no.
    Wifi: ✅ Parking: ❌ => Wifi: yes, Parking: no
    ✅ Wifi⏎❌ Parking⏎❌ No pets => Wifi. | no, Parking. | No pets
    Status: 🔴 => Status: red
    ✅ Order confirmed ✅ ⚠️ ⭐ => Order confirmed
    They rate it ⭐⭐⭐⭐ or ★★★☆☆. => They rate it four stars or three stars.
    I ❤️ it => I love it
"""
LINES = r"""
    Two ways: 1. Walk there 2. Take the bus => Two ways: | one: Walk there. | two: Take the bus
    Steps: a) mix b) bake => Steps: | A: mix. | B: bake
    Choose:⏎a. Tea⏎b. Coffee => Choose: | A: Tea. | B: Coffee
    Choose:⏎i. Tea⏎ii. Coffee => Choose: | one: Tea. | two: Coffee
    1. Set it to 2. Then go. => one: Set it to two. | Then go.
    Shopping:⏎brown bread⏎a pint of milk⏎eggs => Shopping: | brown bread. | a pint of milk. | eggs
    bread⏎milk => bread. | milk
    Two lines⏎of text. => Two lines of text.
    more informa-⏎tion, a well-⏎known fact => more information, a well-known fact
    I don`t think she´ll run `make`. => I don't think she'll run make.
    First line.\nSecond line.\n\nThird\tone => First line. | Second line. | Third one
    C:\new => C colon backslash new
"""
DOTS = """
    Let me look.. Good morning. => Let me look. | Good morning.
    within the U.S.. Thanks. => within the U.S. | Thanks.
    That is odd.. :) Try it. => That is odd. | Try it.
    Well... maybe. I wonder…not. So . . . no. => Well, maybe. | I wonder, not. | So, no.
    Wait... => Wait.
"""
FOR_A_PHONEMISER = """
    Say [[ həlˈoʊ ]] to her. => Say [[həlˈoʊ]] to her.
    Mm-hmm, yes. Shh! Brrr. => [[əmhˈʌm]], yes. | [[ʃˈʊʃ]]! | [[bˈɜː]].
    ssh in 5 mm => ssh in five millimeters
    Tokyo (東京), ありがとう, Москва, Nguyễn, café => Tokyo, dongjing, arigatou, moskva, nguyen, café
    The ETA, two FAQs, my PIN, a GPU, NOT now => The E.T.A, two F.A.Q's, my PIN, a GPU, NOT now
    Files live in it. It saves lives in war. => Files [[lˈɪv]] in it. | It saves lives in war.
    See [[Main Page]]. => See, Main Page.
"""
UNSTATED = """
    Am 3. Juni öffnet der Laden. => Am dritten Juni öffnet der Laden.
    Merci ! Total : 25 euros. => Merci! | Total: 25 euros.
    Hai 2 nuovi messaggi. => Hai 2 nuovi messaggi.
    Gleis 7, Abfahrt 9 Uhr. => Gleis 7, Abfahrt 9 Uhr.
    Kamer 12 is vrij. => Kamer twaalf is vrij.
    Du har 3 beskeder for 5 kr. => Du har 3 beskeder for 5 kr.
    Sinulla on 3 uutta viestiä. => Sinulla on 3 uutta viestiä.
    Thank you. Masz 3 nowe listy. => Thank you. | Masz 3 nowe listy.
    La Sra. Díaz vive en EE. UU. desde 2010. => La Sra. Díaz vive en EE. UU. desde dos mil diez.
    I am 25. Battery at 80%. => I am twenty-five. | Battery at eighty percent.
    Tokyo (東京) has 2 airports that are busy. => Tokyo, 東京, has two airports that are busy.
    克里斯托弗·诺兰有2部 => 克里斯托弗·诺兰有两部
"""
GERMAN = """
    Montag, 3.5. um neun => Montag, dritter Mai um neun
    Hr. Dr. Weber kommt z. B. am 3. Mai. Gut. => Hr. Dr. Weber kommt z. B. am dritten Mai. | Gut.
    Der 1000. Gast zahlt 5 € inkl. Tee. => Der eintausendste Gast zahlt fünf Euro inkl. Tee.
    Heinrich VIII. war da. Es sind 3. Das geht. => Heinrich der Achte war da. | Es sind drei. | Das geht.
    Hauptstr. 5, Mo.–Fr. 9–11 Uhr, WLAN: ✅ => Hauptstr. fünf, Montag bis Freitag neun bis elf Uhr, WLAN: ja
"""
SPANISH = """
    Lo veo.¿Es la 1 ya? => Lo veo. | ¿Es la una ya?
    La Dra. Ruiz llega a la Avda. Central. ¿Sí? => La Dra. Ruiz llega a la Avda. Central. | ¿Sí?
    Pase Ud. por aquí, p. ej. al núm. 3. => Pase Ud. por aquí, p. ej. al núm. tres.
"""
FRENCH = """
    Je regarde.C'est bon.À demain. => Je regarde. | C'est bon. | À demain.
    M. Roy habite av. Foch, etc. Il part. => M. Roy habite av. Foch, etc. | Il part.
    « Oui ! » dit-il, env. 3 min. après. => « Oui! » dit-il, env. trois minutes après.
"""
ENGLISH = CODES, PHONES, RANGES, DAYS_AND_MONTHS, HIDDEN, TAGS, MATHS, CITATIONS, ROMAN, PLACES
ENGLISH += LABELS, PAIRS, AS_ADJECTIVES, KEYS_AND_FLAGS, JOINED_AND_SHOUTED
ENGLISH += UNITS_AND_MONEY, EMOJI, LINES, DOTS
ROWS = [
    *(row for rows in ENGLISH for row in table(rows)),
    *table(FOR_A_PHONEMISER, needs=TextNeeds(ipa=True)),
    *table(UNSTATED, language=""),
    *table(GERMAN, language="de"),
    *table(SPANISH, language="es-MX"),
    *table(FRENCH, language="fr"),
]


@pytest.mark.parametrize(("written", "spoken", "settings"), ROWS)
def test_reading(written, spoken, settings):
    assert " | ".join(segments(written, split="sentence", **settings)) == spoken
    assert " | ".join(segments(*written, split="sentence", **settings)) == spoken


@pytest.mark.parametrize(("language", "text"), [("am", "ሰላም ነው። ደህና ነኝ።"), ("hy", "Բարեւ ձեզ։ Լավ եմ։")])
def test_any_scripts_full_stop_ends_a_sentence(language, text):
    found = segments(text, language=language)
    assert len(found) == 2 and " ".join(found) == text


@pytest.mark.parametrize(
    ("language", "spoken"),
    [
        ("en", "three, four, twenty ten"),
        ("en-US", "March fourth, twenty ten"),
        ("en_GB", "April third, twenty ten"),
    ],
)
def test_only_a_region_settles_the_order_of_day_and_month(language, spoken):
    assert segments("3/4/2010", language=language) == [spoken]
    assert segments("due 3/15", language=language) == ["due March fifteenth"]
