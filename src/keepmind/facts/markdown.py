from keepmind.memory_md.editing import base_of as base_of
