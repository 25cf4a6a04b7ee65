// Erasures that a remote has missed. The warning stays until the erasure is done, or given up.

import { abandonErasure, finishErasure } from "../api/transfer.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { button } from "../ui/controls.js";
import { askDialog } from "../ui/dialog.js";
import { notice } from "../ui/parts.js";
import { toast } from "../ui/toast.js";
import { remoteFields } from "./remote-fields.js";

/** `status` is the sync status of `caller`, or one's own. */
export function unfinishedErasures(status, onChange, caller) {
  return status.unfinished.map((left) => {
    const run = (ask) => () => ask(left, status, caller).finally(onChange);
    const actions = [
      button("Finish erasing", run(askToFinish), { "data-key": `finish ${left.remote}` }),
      button("Give up", run(askToGiveUp), { kind: "quiet", "data-key": `give up ${left.remote}` }),
    ];
    const warning = h("p", h("strong", "An erasure is not finished. "), whatIsLeft(left));
    return notice("warning", h("div.stack.tight", warning, h("div.row", actions)));
  });
}

function whatIsLeft({ remote, forgotten, unseen }) {
  const parts = [
    forgotten > 0 && `${count(forgotten, "fact")} erased here`,
    unseen && "facts that had not come here when memory was turned off",
  ];
  return `${remote} could not be reached, and may still hold ${parts.filter(Boolean).join(", and ")}.`;
}

function askToFinish({ remote, unseen }, status, caller) {
  const isSignedIn = remote === status.remote && !status.token_refused;
  const { fields, values } = remoteFields(remote);
  return askDialog({
    title: "Finish erasing?",
    body: [
      h(
        "p",
        unseen
          ? "This erases every fact that the remote holds now, also those that other devices have saved since. They are in no export from here, and cannot come back."
          : "The remote and its devices forget what was forgotten here. No fact is sent, and syncing does not start again.",
      ),
      !isSignedIn && fields,
    ],
    action: "Erase on the remote",
    danger: unseen,
    async submit() {
      await finishErasure(isSignedIn ? { remote: null } : values(), caller);
      toast("Erased on the remote. Other devices follow when they next sync.");
    },
  });
}

function askToGiveUp(left, _status, caller) {
  return askDialog({
    title: "Give up this erasure?",
    body: [h("p", whatIsLeft(left)), h("p", "This only ends the warning. Use it if that remote is gone for good.")],
    action: "End the warning",
    danger: true,
    submit: () => abandonErasure(left.remote, caller),
  });
}
