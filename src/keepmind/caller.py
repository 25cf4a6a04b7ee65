from keepmind.api.caller import Caller as Caller
