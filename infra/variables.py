"""Giving a function its environment."""

from aws_cdk import aws_lambda as lambda_

from emaos.base.environment import Environment


def configure(function: lambda_.Function, environment: Environment) -> None:
    for name, value in environment.variables().items():
        function.add_environment(name, value)
