"""The ways that a step hands back to its state machine, to wait without holding a function."""

from emaos.store.records import QuestionRecord


class Yield(Exception):
    """The step cannot go on in this invocation. It is entered again afterwards, and replays."""


class Pause(Yield):
    def __init__(self, seconds: float, *, after_error: bool = False) -> None:
        self.seconds, self.after_error = seconds, after_error


class RunTools(Yield):
    def __init__(self, calls: list[str], after_seconds: int = 0) -> None:
        self.calls, self.after_seconds = calls, after_seconds


class AskMemory(Yield):
    def __init__(self, questions: list[str]) -> None:
        self.questions = questions


class AwaitChildren(Yield):
    pass


class AskPerson(Yield):
    def __init__(self, question: QuestionRecord) -> None:
        self.question = question
