"""Mandarin Chinese, which has no spaces, so that the words around a number are found by patterns."""

import re

from legato.text.numbers.grammar import COUNTING, FEMININE, MASCULINE, STARTS, Around, Grammar, named_signs
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import word_table

_MEASURE_WORD = re.compile(
    r"(?!年级|分之|次方|级|期|度线)(?:[个位名人只条张本件次天周年岁点分秒块元角毛斤米克吨升份杯瓶碗辆台部家间套双对种类项篇首场遍倍页片颗粒"
    r"把支根箱包袋盒笔门节款轮晚夜站步句架座所起例万亿千百]|小时|公[里斤顷]|[厘毫]|平方|立方|星期|[美欧日]元|英[镑里寸]|摄氏|度)"
)
_NAMES_IT = re.compile(r"(?:第|星期|周|初|[No]\.)\Z")
_RANGE_DASH = (
    r"(?:(?<=\d[年月日号点时分天岁])|(?<=:\d\d)|(?<=[周期][一二三四五六日]))[-–—~～]+"
    r"(?=\d+ ?[年月日号点时分天岁]|[上下中]午|晚上|次日|周|星期)"
)
_ROOM_OR_FLIGHT = r"([A-Z]{1,2}(?=\d{3,4}(?:航班|次))|(?=\d{3,4}(?:室|号?房)))(\d+)"
_MOBILE = r"(1[3-9]\d)(\d{4})(\d{4})(?![\d元.])(?<!00000)"
_NOT_A_YEAR = "(?!年[的多]?(?:历史|前|来)|年多)"


class Chinese(Grammar):
    """How numbers are said in Mandarin."""

    comma = point = "点"
    to, per, over, versus = "到", "每", "比", "比"
    signs = named_signs("加, 减, 乘, 除以, 等于, 正负, 小于, 大于, 约, 编号")
    scores = "比分|比例|比为|战胜|击败|获胜|领先|落后|不敌|以$"

    scales = word_table("万=万, 亿=亿, 万亿=万亿")
    units = word_table("""
        %=百分之{0}, ‰=千分之{0}, s=秒, 分=分, t=吨, W=瓦, V=伏, mAh=毫安时
        kB=KB, MB=MB, GB=GB, TB=TB
    """)
    currencies = word_table("¥=元, ￥=@¥, 元=@¥, RMB=@¥, CNY=@¥")

    clock_minutes, hour_marks = "分", ""
    day_and_month, with_year = "{1}{0}日", "{1}年{0}"
    reads_weekdays = False
    fractions = word_table("2=二")
    with_fraction = "{0}又{1}"

    codes = (
        "(?:码|[单票卡账帐编工学证尾]号|邮编|房间号?|房号|分机号?|"
        "拨打?|致电|热线|电话|航班号?|车次)[是为：: ]*$"
    )
    phones = "电话|手机|号码|联系|传真|打$"
    rule_sets = dict.fromkeys((COUNTING, MASCULINE, FEMININE), "cardinal")
    space, long_decimals = "", 1

    def add_classes(self, classes: Classes) -> None:
        classes.on(
            r"\d",
            rf"{STARTS}(1\d{{3}}|2[01]\d\d)(?:( ?[-–—~～至到] ?)(\d{{4}}))? ?(?=[年届版]|赛季){_NOT_A_YEAR}",
        )(self._years)
        classes.on(r"\d", r"[5-9]0(?=后)")(lambda _, match: Token(Kind.CODE, self.digits(match[0])))
        classes.on(r"A-Z\d", _ROOM_OR_FLIGHT)(
            lambda _, match: Token(Kind.CODE, match[1] + self.code([match[2]]))
        )
        classes.on("1", _MOBILE)(lambda _, match: Token(Kind.CODE, self.code(list(match.groups()))))
        classes.on("0", r"0(\d)(?= ?[月日号点时])")(
            lambda _, match: Token(Kind.NUMBER, self.spell(int(match[1])))
        )
        classes.on(r"\-–—~～", _RANGE_DASH)(lambda _, match: Token(Kind.OPERATOR, self.to))

    def _years(self, stretch: Stretch, match: re.Match[str]) -> Token:
        return Token(Kind.YEAR, self.to.join(self.year(int(year)) for year in (match[1], match[3]) if year))

    def respell(self, words: str, form: str) -> str:
        """Two is 两 where it counts something, hundreds and thousands too."""
        words = words.replace("〇", "零")
        return (
            "两" if words == "二" and form == MASCULINE else re.sub(r"\A二(?=[百万亿])|二(?=千)", "两", words)
        )

    def code(self, groups: list[str]) -> str:
        """On the telephone, 一 would be taken for 七."""
        return "，".join(map(self.digits, groups)).replace("一", "幺")

    def fraction(self, numerator: int, denominator: int, form: str) -> str:
        return f"{self.spell(denominator)}分之{self.spell(numerator)}"

    def mixed(self, whole: int, numerator: int, denominator: int, form: str) -> str:
        return super().mixed(whole, numerator, denominator, COUNTING)

    def year(self, number: int) -> str:
        return self.digits(str(number))

    def time(self, hour: int, minute: int, hours: str, before: str) -> str:
        minutes = f"{'零' * (minute < 10)}{self.spell(minute)}分" if minute else ""
        return f"{self.spell(hour, MASCULINE)}点{minutes}"

    def unread(self, written: str) -> str:
        """A model's own front end would subtract the parts of an address such as `3-2-501`."""
        if not re.fullmatch(r"\d+(?:-\d+)+", written):
            return written
        return "杠".join(
            self.digits(part) if len(part) > 2 else self.spell(int(part)) for part in written.split("-")
        )

    def counts(self, number: int, word: str) -> bool:
        return _MEASURE_WORD.match(word) is not None

    def form(self, number: int, around: Around) -> str:
        return COUNTING if _NAMES_IT.search(around.before) else super().form(number, around)

    def negative(self, symbol: str) -> str:
        return "零下" if symbol in ("°C", "°F") else "负"
