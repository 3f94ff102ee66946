from .states import machine, phase, phase_with_children, route

DEFINITION = machine(
    "Stages in order. A handoff is passed whole, or as a summary.",
    {
        "Run stages": phase_with_children("pipeline.run_stages", "Stages passed?"),
        "Stages passed?": route(ended="Hand over", failed="Conclude"),
        "Hand over": phase_with_children("pipeline.hand_over", "More stages?"),
        "More stages?": route(ended="Run stages", last="Conclude"),
        "Conclude": phase("pipeline.conclude"),
    },
)
