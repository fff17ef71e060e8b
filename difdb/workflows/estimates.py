"""How well the stored estimates of a study recover their truth."""

from typing import Unpack

from difdb.model.query_options import OF_ESTIMATES, QueryOptions
from difdb.model.table import Table
from difdb.store.labels import with_printed_names
from difdb.store.location import Target
from difdb.summarize.estimates import estimate_table
from difdb.summarize.questions import ask
from difdb.summarize.truths import parse_truths
from difdb.workflows.arguments import Studies, as_list, per_analysis, study_names
from difdb.workflows.queries import read_request, reading_studies, takes_query_options


@takes_query_options(OF_ESTIMATES)
def estimates(*studies: Studies, db: Target = None, **options: Unpack[QueryOptions]) -> Table:
    """Give the mean, SD, bias, RMSE, coverage and rejection rate of estimates, with their errors.

    Args:
        studies: the studies' names, or a list of them; by default all.
        db: an SQLite file or a postgresql:// URL; by default DIFDB_URL, else ./difdb.sqlite.

    Example:
        estimates("my-study", name="focal_mean", by="n").to_pandas()
    """
    request = read_request(options, studies_named=bool(studies))
    truths = parse_truths(per_analysis(options["truth"]), "--truth")
    reading = reading_studies(db, study_names(studies), options["retired"], options["revision"])
    with reading as (connection, chosen):
        table = estimate_table(
            connection,
            ask(connection, chosen, request),
            list(dict.fromkeys(as_list(options["name"]))),
            truths=truths,
            alphas=list(dict.fromkeys(request.alphas)),
            weight=options["weight"],
        )
        return with_printed_names(connection, chosen, table)
