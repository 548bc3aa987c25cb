import os
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from test_switching import same_bits

import gaptree as gt

pytestmark = pytest.mark.filterwarnings("ignore")  # pyspark's own deprecations and sockets


@pytest.fixture(scope="module")
def spark():
    sql = pytest.importorskip("pyspark.sql")
    if not shutil.which("java"):
        pytest.skip("Java is not installed")
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = {
        "spark.master": "local[2]",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "4",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "97",  # so that households straddle batches
    }
    session = sql.SparkSession.builder.config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.mark.parametrize("as_text", [False, True])
def test_spark_gives_the_same_matrix_folds_included(spark, market, as_text):
    log = pd.DataFrame(market.purchases).astype({"time": "datetime64[us]"}).sample(frac=1, random_state=0)
    log = log.assign(quantity=np.arange(len(log)) % 9, weight=1 + log.household % 3 / 7)
    if as_text:
        log = log.assign(household="H" + log.household.astype(str), time=log.time.dt.strftime("%d/%m/%Y"))
    log = log.rename(columns={"household": "card.id"})
    options = {
        "household": "card.id",
        "quantity": "quantity",
        "revenue": "revenue",
        "weight": "weight",
        "max_interval": 40,
    }
    spark.conf.set("spark.sql.session.timeZone", "UTC")
    assert same_bits(
        gt.count_switches(spark.createDataFrame(log).repartition(3), **options), gt.count_switches(log, **options)
    )


def test_errors_on_executors_arrive_as_input_errors(spark):
    log = spark.createDataFrame(
        [(1, 1, "a", "x", 1.0), (1, 2, "b", "2", 2.0)], ["household", "time", "product", "units", "w"]
    )
    with pytest.raises(gt.InputError, match="column 'units': 'x' is not a number"):
        gt.count_switches(log, quantity="units")
    with pytest.raises(gt.InputError, match="varies within household"):
        gt.count_switches(log, weight="w")
