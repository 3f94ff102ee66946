"""A run and its forks make each task's side effects once between them."""

from emaos.base.errors import Interrupted
from emaos.engine.job import StepJob
from emaos.store.call_store import CallStore
from emaos.store.calls import CallRecord
from emaos.store.families import Family


def claim_task(job: StepJob, call: CallRecord) -> None:
    """The task passes on from a run that has ended, if all that it did there is known here."""
    if not (job.run.family and call.task is not None):
        return
    family, actor = Family(job.store, job.run.family), None
    while actor := family.claim(call.task, job.run, instead_of=actor):
        other = family.member(actor.run_id)
        run = other.find_run()
        made = {c.request.id for c in CallStore(other).of_task(call.task) if c.counts}
        if (run and not run.is_over) or made - CallStore(job.store).get_many(made).keys():
            cause = f"{call.request.name} was not called, since run '{actor.run_id}' got here first"
            fix = "go on with that run, or fork this one with --repeat-effects"
            raise Interrupted("not_allowed", f"{cause}; {fix}")
