// The one dialog through which every action goes.

import { sentence } from "./format.js";
import { call, redraw, refreshAll } from "./polling.js";
import { address, closeDialog, holding, replace, say } from "./route.js";
import { Component, h } from "./vendor/preact.js";
import { actions, button, notice } from "./widgets.js";

/** The console begins no write later than this, and needs up to as long again for the answer. */
const TIME_TO_BEGIN = 12_000;

/**
 * `action` is `{ text, path, body, off, note, danger, extraTime, then, goTo }`. It is no form, so only its button
 * starts the action. While that is under way nothing can be changed or closed, since it cannot be called back.
 */
export class Dialog extends Component {
  busy = false;
  problem;
  /** Whether the last try may have taken effect. */
  isUnknown = false;

  componentDidMount() {
    this.box.showModal();
    (this.box.querySelector("[data-focus]") ?? this.heading).focus();
  }

  componentDidUpdate() {
    if (!this.box.open) this.box.showModal();
  }

  componentWillUnmount() {
    this.box.close();
  }

  close = (event) => {
    event.preventDefault();
    if (!this.busy) closeDialog();
  };

  confirm = async () => {
    // What was on the screen is what is confirmed, and only if it still stands.
    const { action } = this.props;
    redraw();
    if (this.busy || !action || action.off || !this.props.action || this.props.action.off) return;
    const time = TIME_TO_BEGIN + (action.extraTime ?? 0);
    const body = { ...action.body, notAfter: Math.round(this.props.cluster.clock + time) };
    [this.busy, this.problem] = [true, undefined];
    redraw();
    try {
      const answer = await holding(() => call(action.path, body, time + TIME_TO_BEGIN));
      this.busy = false;
      if (action.goTo) replace(address(action.goTo));
      else closeDialog();
      say(action.then(answer));
    } catch (error) {
      this.isUnknown = !error.status || error.status === 504;
      this.problem = this.isUnknown
        ? `It is not known whether this was done: ${error.message}. It may still take effect, so look again once the page is live.`
        : `Nothing was done. ${sentence(error.message)}`;
      this.busy = false;
    }
    refreshAll();
    redraw();
  };

  /** The second click of a double-click may be meant for the button that opened the dialog. */
  onClick = (event) => event.detail < 2 && this.confirm();

  onKeyDown = (event) => {
    if (event.key === "Escape") this.close(event);
    if (event.key !== "Enter") return;
    // A key that is held down has opened this dialog, and must not confirm it too.
    if (event.repeat) event.preventDefault();
    else if ("confirms" in event.target.dataset && event.target.value.trim()) this.confirm();
  };

  render(props) {
    if (!this.busy) this.shown = props;
    const { title, wide, action, children } = this.shown;
    const events = { onCancel: this.close, onKeyDown: this.onKeyDown };
    return h("dialog", { ref: (it) => (this.box = it ?? this.box), class: wide ? "wide" : "", "aria-label": title, "aria-busy": this.busy, ...events },
      h("h2", { ref: (it) => (this.heading = it), tabindex: -1 }, title),
      h("div", { class: "body" }, h("fieldset", { class: "stack", disabled: this.busy }, children)),
      h("footer", null,
        h("div", { role: "alert" }, this.problem && notice("bad", this.problem)),
        h("p", { class: this.busy ? "working" : "faint" }, this.busy ? "Working… This cannot be cancelled any more." : action?.off || action?.note),
        actions(
          button(action && !this.isUnknown ? "Cancel" : "Close", this.close, { disabled: this.busy }),
          action && button(action.text, this.onClick, { class: action.danger ? "primary danger" : "primary", disabled: this.busy || Boolean(action.off) }))));
  }
}

export const reasonField = (value, set, attributes) =>
  h("label", { class: "field" }, "Reason (optional)",
    h("input", { name: "reason", maxlength: 1024, autocomplete: "off", value, onInput: (event) => (set(event.target.value), redraw()), ...attributes }));
