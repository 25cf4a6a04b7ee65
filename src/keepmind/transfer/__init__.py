"""Bringing memory in and taking it out."""

from keepmind.transfer.exporting.backups import backup
from keepmind.transfer.exporting.records import export_file, export_text
from keepmind.transfer.imports import import_files
from keepmind.transfer.readers.records import Skipped
from keepmind.transfer.readers.sources import Upload
from keepmind.transfer.report import ImportReport, Progress

__all__ = ["ImportReport", "Progress", "Skipped", "Upload", "backup", "export_file", "export_text", "import_files"]
