"""What can be told about a description without a model."""

import re

MIN_LENGTH = 40
CHARACTER_WORTH = 3  # a Chinese, Japanese or Korean character says about as much as three letters

PLACEHOLDER = r"TODO(?:\W*$|\s*[:(]|\s+[-–—]\s|\s+(?i:say|write|describe|fill|add|replace)\b)"

# For each language that we can tell: its commonest words, and its ways of saying "when".
ENGLISH_WHEN = (
    r"\b(?:when|whenever|trigger|invoke|activate|appl(?:y|ies) (?:to|if)|before|after|during"
    r"|if (?:the|a|you|asked)"
    r"|use(?:d|ful)? (?:this|it|for|if|to|on|as|in|at|with|only|proactively|while|once))"
)
SPACED_LANGUAGES = (
    ({"the", "and", "with", "for", "from", "of", "into", "to", "that", "using"}, ENGLISH_WHEN),
    (
        {"und", "der", "die", "das", "mit", "für", "aus"},
        r"wenn|sobald|falls|\bbeim?\b|verwende|nutze",
    ),
    ({"les", "et", "des", "pour", "avec", "une", "dans"}, r"quand|lors|\bsi\b|utilis|dès"),
    ({"los", "las", "y", "del", "el"}, r"cuando|\bsi\b|\b[uú]s[ae]|utili[zc]"),
)
DENSE_WHEN = (
    "时|時|当|當|用于|用於|适用|適用|使用|触发|觸發|场景|場景|如果"
    "|場合|とき|際|たら|使う|用途|때|경우|사용"
)

CATEGORIES = {
    "development": (
        "code|api|test|debug|git|refactor|lint|compil|program|sql|代码|开发|测试|コード"
    ),
    "automation": "automat|workflow|schedul|pipeline|batch|sync|scrap|自动|自動|定时",
    "system": ("server|shell|disk|network|deploy|cluster|docker|backup|logs?\\b|系统|部署|服务器"),
    "media": "image|video|audio|photo|music|subtitle|podcast|图片|视频|音频|画像|動画",
    "productivity": (
        "e-?mail|calendar|meeting|note|invoice|spreadsheet|report|document|邮件|会议|文档|发票"
    ),
    "knowledge": "explain|research|guide|reference|answer|learn|polic|知识|研究|解释",
}


def is_placeholder(description: str) -> bool:
    """A note to the author, as opposed to a skill that is about TODO lists."""
    return bool(re.match(PLACEHOLDER, description))


def is_short(description: str) -> bool:
    if len(description) >= MIN_LENGTH:
        return False
    return len(description) + _dense(description) * (CHARACTER_WORTH - 1) < MIN_LENGTH


def _dense(text: str) -> int:
    """How many characters are Chinese, Japanese or Korean."""
    return 0 if text.isascii() else sum("\u2e80" <= char < "\ud7b0" for char in text)


def omits_when(description: str) -> bool:
    """True only for a language that we can tell, so that no test is held against another."""
    text = description.lower()
    if "when" in text or re.search(ENGLISH_WHEN, text):
        return False
    if _dense(text) * 5 > len(text):
        return not re.search(DENSE_WHEN, text)
    words = re.findall(r"\w+", text)
    common, when = max(SPACED_LANGUAGES, key=lambda language: len(language[0].intersection(words)))
    return len(common.intersection(words)) >= 2 and not re.search(when, text)


def suggest_category(description: str) -> str:
    def hits(category: str) -> tuple[int, bool]:
        found = re.findall(f"(?<![a-z])(?:{CATEGORIES[category]})", description.lower())
        return len(found), category == "knowledge"

    return max(CATEGORIES, key=hits)
