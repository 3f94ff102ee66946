"""The memory function: asked by the step machine and by people, and fed by step events."""

from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from emaos.project import Project
from emaos.providers import embedder
from emaos.service.memory import function_name
from emaos.store.events import SOURCE

from .permissions import READ, Permissions


def add_memory(
    scope: Construct,
    function: lambda_.Function,
    may: Permissions,
    bus: events.IEventBus,
    project: Project,
    name: str,
) -> None:
    # The command line finds it by this name: its own environment could not hold a generated one.
    resource = function.node.default_child
    assert isinstance(resource, lambda_.CfnFunction)
    resource.function_name = function_name(name)

    model = embedder.chosen(project.settings, deployed=True)
    function.add_environment(embedder.MODEL_VARIABLE, model.model_dump_json())
    function.add_environment(embedder.CAP_VARIABLE, str(project.settings.daily_usd))
    may.move_steps(function)
    may.embed(function, model.id)
    notes = ("ConditionCheckItem", "BatchWriteItem")  # It removes each once it has read it.
    may.tables(function, memory=(*READ, "PutItem", "DeleteItem"), runs=notes)
    events.Rule(
        scope,
        "ToMemory",
        event_bus=bus,
        event_pattern=events.EventPattern(source=[SOURCE], detail={"memory": [True]}),
        targets=[targets.LambdaFunction(function)],
    )
