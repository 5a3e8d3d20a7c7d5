"""pandas, and GeoPandas."""

from .adapter import Adapter


class Pandas(Adapter):
    packages = ("pandas", "geopandas")
    frames = ("pandas.DataFrame", "geopandas.GeoDataFrame")
    series = ("pandas.Series",)
    changing_methods = frozenset({"insert", "isetitem", "pop", "update"})
    in_place_keyword = "inplace"
