"""How people ask a database things, and what they call its states, in English and Chinese."""

import re

from agent.search.keywords import stems


def _any(english: str, chinese: str = "") -> re.Pattern[str]:
    return re.compile(rf"\b(?:{english})\b" + f"|{chinese}" * bool(chinese), re.IGNORECASE)


STATUS_COLUMN = _any("status|state|stage|progress|done|completed?", "状态|进度|完成")
DEADLINE_COLUMN = _any(r"due|deadline|renew\w*|expir\w*|ends?|target", "截止|到期|期限|交付")
MONEY_COLUMN = _any(r"cost|price|budget|amount|fees?|spend|value", "预算|费|价|金额|成本")

# Each of these matches both a status and the words that ask for it. The first that fits counts.
STATES = {
    "not started": _any(
        r"(?:not|n't|nobody|no one|never|yet to)(?: \w+){0,2}? (?:start(?:ed)?|begun|picked up)"
        r"|unstarted|untouched|to ?-?do(?=$)|^backlog$|^planned$",
        "[没未]有?(?:开始|启动|动工)|待开始|待处理",
    ),
    "unfinished": _any(
        r"(?:not|n't|yet to)(?: \w+){0,2}? (?:done|finish(?:ed)?|completed?|closed|ticked(?: off)?)"
        r"|unfinished|needs? doing|incomplete|outstanding|remain(?:s"
        r"|ing)?|left|pending|open|active|working on"
        r"|work on|plate|busy with|still(?: \w+){0,2} to (?:do|finish)",
        "[没未]有?(?:做完|完成|结束|搞定)|还剩|剩下|手上|手头|在忙|在做",
    ),
    "blocked": _any("blocked|stuck|stalled|on hold|paused|held up", "暂停|阻塞|受阻|卡住|搁置"),
    "in progress": _any("in progress|under ?way|ongoing|^doing$|started", "进行中?|正在做"),
    "cancelled": _any("cancell?ed|dropped|abandoned|won't do|rejected", "已?取消|已?放弃"),
    "done": _any(
        "done|finish(?:ed)?|completed?|closed|resolved|shipped|delivered|wrapped up|ticked off",
        "已?(?:做完|完成|完结|结束|搞定|关闭|交付)",
    ),
}
OVERDUE = _any(
    r"overdue|late|behind schedule|slipped|(?:past|missed"
    r"|passed)(?: \w+)? (?:due(?: dates?)?|deadlines?)",
    "逾期|过期|超期|延误|过了截止(?:日期|时间)?",
)
NEGATED = re.compile(
    r"(?:\b(?:not|non|never|except|other than|without)|n't)\b[\w\s-]{0,16}$|[没不非].{0,2}$"
)
PERSON_COLUMN = _any(r"owner|assign\w*|responsible|lead|person|who", "负责|执行人")
LACKING = re.compile(
    r"(?:\b(?:no|without(?: an?)?|missing(?: an?)?|not have(?: an?)?) |没有|没填)(\w+(?: \w+)?)"
)
SMALL_NUMBERS = ["two", "three", "four", "five"]
_FEW = rf"(\d\d?|{'|'.join(SMALL_NUMBERS)})"
LIMIT = re.compile(rf"\btop {_FEW}\b|\b{_FEW} (?=most|least|\w+est\b)")
WHO_MOST = re.compile(r"\bwho (?:has|owns|is) (?:got )?the (?:most|fewest|busiest)")
BY_SIZE = _any("largest|biggest|smallest", "最[大小]")
HOW_MUCH = _any("how much", "多少钱")

COUNT = _any(
    "how many|number of|count|how often", "多少[个条项家件位人天次]|几[个条项家件位次]|数量"
)
SUM = _any("total|in all|altogether|sum|combined|adds? up|overall", "总共|一共|合计|加起来|总计|总")
AVERAGE = _any("average|mean", "平均")
COSTLY = _any(
    r"expensive|dear\w*|cheap\w*|pric\w+|cost\w*|pay\w*|spen[dt]\w*|money|charg\w+|euros?|dollars?",
    "花钱|花费|贵|便宜|钱|花|[元块]",
)
SMALLEST = _any(
    "cheapest|smallest|lowest|(?<!at )least|fewest|minimum|shortest", "最(?:便宜|少|低|小|省钱?|短)"
)
LARGEST = _any(
    "(?<!at )most|dearest|priciest|costliest|largest|biggest|highest|maximum|longest|top",
    "最(?:多|高|大|长|(?=贵|花|费))",
)
NEXT = _any("next|soonest|nearest|upcoming", "最先|最快|下一个|(?<=日期)最近")
EARLIEST = _any("earliest|first|oldest", "最早")
LATEST = _any("latest|last|newest|most recent(?:ly)?|furthest(?: away| out)?", "最晚|最后|最新")
DATED = _any(
    r"due|deadlines?|dates?|com(?:es?|ing) up|scheduled|expir\w+", "到期|截止(?:日期|时间)?|日期"
)
LISTING = _any("which|what|who|list|show|any|anything|give", "哪些|什么|哪|列出|谁")

AMOUNT = (
    r"[€$£¥]? ?(\d+(?:,\d{3})*(?:\.\d+)?|[一二两三四五六七八九十百]+) ?(k\b|m\b|million|[千万])?"
)
COMPARISONS = {
    "≥": re.compile(
        rf"(?:at least|no less than|不低于|不少于|至少) ?{AMOUNT}"
        rf"|{AMOUNT}[元块]?(?: or more|及?以上)"
    ),
    "≤": re.compile(
        rf"(?:at most|up to|no more than|不超过|最多) ?{AMOUNT}"
        rf"|{AMOUNT}[元块]?(?: or less|以下|以内)"
    ),
    ">": re.compile(
        r"(?:(?:more|greater|higher|bigger) than|over"
        rf"|above|exceeds?|超过|大于|高于|多于|>) ?{AMOUNT}"
    ),
    "<": re.compile(
        rf"(?:(?:less|fewer|lower|cheaper) than|under|below|低于|少于|小于|不到|<) ?{AMOUNT}"
    ),
}
MULTIPLIERS = {"k": 1e3, "千": 1e3, "万": 1e4, "m": 1e6, "million": 1e6}

# What the rows of any table with a status may be called.
TASKS = _any("tasks?|items?|to-?dos?|entries|rows|tickets?|jobs?", "任务|待办|事项")
# Words that add no condition.
FILLER = frozenset(
    stems(
        """task item row entry entries record thing job work to-do todo ticket ones day times stuff
        prio
        list show give tell see find get got know need want go going put keep use make made take
        look come handle own owner owned responsible assigned belong charge look after marked set
        currently right moment already yet far anything everything something anyone someone
        database table board tracker sheet according based per year yearly annually each every
        please quick company team ones name names many much need attention up out off down back
        currently logged listed tracked there priority level"""
    )
)
# Nor do these, unless they mean a column, as "run" does "Ran today".
PLAIN_VERBS = frozenset(stems("run written offer built provide manage lead"))
FILLER_CHINESE = re.compile(
    "任务|事项|事情|工作|项目|待办|目前|现在|当前|已经|一下|列出|所有|全部|负责|正在|记录|里面|分别|需要|我们|公司"
    "|[表里中些项条个件事活家还要做了下为着过一]"
)
