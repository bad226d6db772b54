"""Scripted turns. tests/judge has the simulated user."""

from tests.support.crews import BILLING, LOOK_UP, desk
from tests.support.model import call, rule

TURNS = ["Where is my order?", "It is A1092."]
SCRIPT = [
    rule(BILLING, call(LOOK_UP, order_id="A1092"), "{result}", when="A1092"),
    rule(BILLING, "Which order?"),
]


def test_each_turn_gets_its_message_and_the_history(lab):
    desk(lab, tasks='[task("Earlier: {past} Now: {said}", billing)]')
    ran = lab.check(
        {"never": {"calls": LOOK_UP}, "turn": 1},
        {"output": {"equals": "Which order?"}, "turn": 1},
        {"calls": LOOK_UP, "turn": 2},
        {"receives": {"agent": BILLING, "text": "Assistant: Which order? Now: It is"}, "turn": 2},
        {"output": {"contains": "pending"}},
        script=SCRIPT,
        case={"turns": TURNS},
        suite={"conversation": {"message": "said", "history": "past"}},
    )
    assert ran.report.verdict == "pass", ran.said
    assert [turn.input for turn in ran.trace.turns] == TURNS


BOT = """
class Bot:
    def __init__(self, name):
        self.name, self.heard = name, []

    def reply(self, text, messages):
        if text == "crash":
            raise ValueError("Lost for words.")
        self.heard.append(text)
        return f"{self.name} heard {len(self.heard)}, after {[m['role'] for m in messages]}"
"""
TALK = {
    "crew": "bot.py:Bot.reply",
    "conversation": {"message": "text", "history": "messages", "history_as": "messages"},
}


def test_a_bot_keeps_its_own_state_from_turn_to_turn(lab):
    lab.write({"bot.py": BOT})
    ran = lab.check(
        {"output": {"equals": "Ada heard 2, after ['user', 'assistant']"}},
        case={"inputs": {"name": "Ada"}, "turns": TURNS},
        suite=TALK,
        trials=2,
    )
    assert ran.case.passed == 2, ran.said


def test_a_crash_ends_the_conversation(lab):
    lab.write({"bot.py": BOT})
    ran = lab.check(
        {"output": {"contains": "heard 1"}, "turn": 1},
        {"output": {"contains": "heard"}, "turn": 3},
        case={"inputs": {"name": "Ada"}, "turns": ["Hello", "crash", "Still there?"]},
        suite=TALK,
    )
    assert ran.outcomes == ["pass", "fail"]
    assert "It raised ValueError: Lost for words." in ran.said
    assert "The conversation ended after 2 turns." in ran.said
