from keepmind.api.memory import Memory as Memory
