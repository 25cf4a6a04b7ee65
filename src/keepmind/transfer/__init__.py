"""Bringing memory in and taking it out."""

from keepmind.transfer.backups import backup
from keepmind.transfer.export import export_file, export_text
from keepmind.transfer.importing import import_files
from keepmind.transfer.records import Skipped
from keepmind.transfer.report import ImportReport, Progress
from keepmind.transfer.sources import Upload

__all__ = ["ImportReport", "Progress", "Skipped", "Upload", "backup", "export_file", "export_text", "import_files"]
