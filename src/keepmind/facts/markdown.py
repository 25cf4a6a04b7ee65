from keepmind.memory_md.rendering import base_of as base_of
