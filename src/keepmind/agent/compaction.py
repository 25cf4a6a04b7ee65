"""Having the conversation's own model write its rolling summary."""

from collections.abc import Collection

from keepmind.agent.events import CompactionFinished, CompactionStarted, Emit
from keepmind.api.context_steps import next_piece, save_summary
from keepmind.api.conversation import Conversation
from keepmind.contexts.values import Budget
from keepmind.errors import LimitExceeded, ModelError
from keepmind.jobs.threads import in_thread
from keepmind.jobs.waiting import settle
from keepmind.messages.tokens import estimate_tokens
from keepmind.models.metering import OVERFLOW_RETRIES, MeteredModel
from keepmind.models.protocol import ContextOverflow, ModelRequest, RequestRefused
from keepmind.models.values import Sampling


async def compact(
    chat: Conversation, through: int, meter: MeteredModel, budget: Budget, live_tools: Collection[str], emit: Emit
) -> CompactionFinished:
    """Summarise up to a position, piece by piece. A failure is in the result, and keeps the pieces already done."""
    emit(CompactionStarted())
    own = MeteredModel(meter.calibrated, meter.report)
    summary_id, count, error, overflows = None, 0, None, 0
    try:
        while piece := await in_thread(next_piece, chat, through, budget, live_tools=live_tools):
            sampling = Sampling(max_output_tokens=piece.max_output_tokens)
            try:
                text, _ = await own.ask(ModelRequest(piece.messages, sampling=sampling, purpose="summary"))
            except (ContextOverflow, RequestRefused) as refusal:
                if (overflows := overflows + 1) > OVERFLOW_RETRIES:
                    raise
                estimate = sum(estimate_tokens(message["content"]) for message in piece.messages)
                # The request holds only text, so an overflow in unknown words is the likeliest refusal.
                overflow = refusal if isinstance(refusal, ContextOverflow) else ContextOverflow(refusal.message)
                budget = meter.calibrated.shrunk(budget, estimate, overflow)
                continue
            if (summary := await settle(save_summary, chat, piece, text)) is None:
                break
            summary_id, count = summary.id, count + piece.count
    except (ModelError, LimitExceeded) as failure:
        error = failure.message
    finally:
        meter.usage += own.usage
        emit(finished := CompactionFinished(summary_id, count, own.usage, error))
    return finished
