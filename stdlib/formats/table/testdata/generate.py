"""Writes one synthetic table in every binary form into the current folder, with other libraries."""

import datetime as dt
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl.utils.datetime import CALENDAR_MAC_1904

times = [dt.datetime(1969, 12, 31, 6), dt.datetime(2020, 1, 2), dt.datetime(2020, 1, 3, 0, 0, 1)]
table = pa.table(
    {
        "time": pa.array(times, pa.timestamp("ns")),
        "day": pa.array([dt.date(1950, 1, 1), None, dt.date(2020, 2, 29)]),
        "site": pa.array(["0102", None, "é"]).dictionary_encode(),
        "q": pa.array([1.234, None, -0.25]),
        "single": pa.array([0.5, -9999, None], pa.float32()),
        "count": pa.array([4_000_000_000, 0, None], pa.uint32()),
        "key": pa.array([2**60 + 1, 7, None]),
        "price": pa.array([Decimal("-1.25"), None, Decimal("3.00")]),
        "wet": pa.array([True, False, None]),
        "lists": pa.array([[1], [], None]),
    }
)
for codec in ["none", "snappy", "gzip", "zstd", "brotli"]:
    pq.write_table(table, f"{codec}.parquet", compression=codec, row_group_size=2)
pq.write_table(table, "int96.parquet", use_deprecated_int96_timestamps=True, store_decimal_as_integer=True)
for version in ["1.0", "2.0"]:
    pq.write_table(
        table,
        f"split{version}.parquet",
        data_page_version=version,
        use_dictionary=False,
        use_byte_stream_split=["q", "single", "key"],
    )
pq.write_table(table, "delta.parquet", use_dictionary=False, column_encoding={"key": "DELTA_BINARY_PACKED"})
for codec in [None, "lz4", "zstd"]:
    for kind, new in [("file", pa.ipc.new_file), ("stream", pa.ipc.new_stream)]:
        with new(f"{kind}-{codec}.arrow", table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as out:
            out.write_table(table, max_chunksize=2)

for name in ["1900", "1904"]:
    book = openpyxl.Workbook()
    if name == "1904":
        book.epoch = CALENDAR_MAC_1904
    book.active.append(["Notes on the flows"])
    sheet = book.create_sheet("Flows")
    sheet.append(["A title"])
    sheet.append([])
    sheet.append([None, "date", "time", "site", "q", "note"])
    for time, site, q, note in zip(times, [102, 102, 340], [1.234, "#N/A", -0.25], ['a "b"', None, "c"], strict=True):
        sheet.append([None, time.date(), time.time(), site, q, note])
        sheet.cell(sheet.max_row, 4).number_format = "0000"
    book.save(f"{name}.xlsx")
book.create_sheet("More").append([1, "=A1+1"])
book.create_sheet("Other").append([1, 2])
book.save("several.book")
