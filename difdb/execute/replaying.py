"""Computing one analysis of one replication with nothing caught or stored."""

from dataclasses import replace

from difdb.errors import InputError
from difdb.execute.compute import Task, analyse_data
from difdb.model.statistics import ItemStatistics
from difdb.plugins.functions import WorkerError
from difdb.simulate import generate


def replay_task(task: Task) -> list[ItemStatistics]:
    """Give the statistics of each form."""
    [analysis] = task.analyses
    forms = generate(task.condition, task.replications).forms
    groups = len(task.condition.groups)
    return [analyse_data(analysis, replace(x, levels=task.levels), groups)[0] for x in forms]


def find_wrong_return(task: Task) -> str | None:
    """Say what is wrong with a function's answer. Its own failures are for the run to record."""
    try:
        replay_task(task)
    except InputError as error:
        return str(error)
    except WorkerError:
        raise
    except Exception:
        return None
    return None
