from emaos.providers.constrained import usable_tools
from emaos.providers.messages import CallResult, Message, ModelRequest
from emaos.steps.agent.overflow import READ


def test_read_result_is_offered_only_once_a_text_was_cut():
    def offered(message):
        return usable_tools(ModelRequest(system="", message=message, tools=[READ], max_tokens=1))

    cut = CallResult(id="1", text='[9 more characters: call read_result with id "0.0", offset 5]')
    assert offered(Message(text="Review this.")) == []
    assert offered(Message(text='Short.\n[A summary. Or call read_result with id "a"]\n')) == []
    assert offered(Message(results=[cut])) == offered(Message(text=cut.text)) == [READ]
