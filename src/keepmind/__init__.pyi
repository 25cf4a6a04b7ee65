from .agent.agent import Agent as Agent
from .api.caller import Caller as Caller
from .api.conversation import Conversation as Conversation
from .api.conversations import Conversations as Conversations
from .api.facts import Facts as Facts
from .api.memory import Memory as Memory
from .contexts.briefing.values import Briefing as Briefing
from .contexts.searching import Hit as Hit
from .contexts.values import Context as Context
from .conversations.archives import Archive as Archive
from .errors import Busy as Busy
from .errors import Conflict as Conflict
from .errors import InvalidInput as InvalidInput
from .errors import KeepmindError as KeepmindError
from .errors import LimitExceeded as LimitExceeded
from .errors import ModelError as ModelError
from .errors import NotFound as NotFound
from .errors import StorageError as StorageError
from .errors import SyncError as SyncError
from .facts.values import Event as Event
from .facts.values import Fact as Fact
from .messages.message import Message as Message
from .settings import Settings as Settings
from .syncing.values import SyncStatus as SyncStatus
from .turns.values import Reply as Reply
from .values import Page as Page

__version__: str
