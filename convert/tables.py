"""Results as pandas tables. pandas is optional."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from targets.base.errors import ConvertError

if TYPE_CHECKING:
    import pandas


def data_frame(rows: Iterable[Mapping[str, Any]]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError as error:
        raise ConvertError("`to_pandas` needs pandas: pip install pandas") from error
    return pandas.DataFrame(list(rows))
