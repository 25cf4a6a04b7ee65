from keepmind.api.conversation import Conversation as Conversation
