// The red banners: a run whose process is stuck or dead, and a lost connection to the server.

import { showOffers } from "./actions.js";
import { byId, h, render, syncChildren } from "./dom.js";
import { forPage } from "./wording.js";

const TROUBLES = {
  stuck: {
    title: "is not responding",
    advice: () => "Restart it to continue. Its workers keep running, and no work is lost.",
    offer: { action: "restart", label: "Restart run" },
  },
  dead: {
    title: "has died",
    advice: (message) => [forPage(message), ". Resume the run to continue. No work is lost."],
    offer: { action: "resume", label: "Resume run" },
  },
};

export const isTroubled = ({ health }) => Object.hasOwn(TROUBLES, health);

/** Show a banner for each of these stuck or dead runs, with the button that fixes it. */
export function showAlarms(runs) {
  syncChildren(byId("alarms"), runs, {
    key: ({ run, health }) => `${run} ${health}`,
    create({ run, health, message }) {
      const { title, advice, offer } = TROUBLES[health];
      const buttons = h("div.row");
      showOffers(buttons, [{ ...offer, name: run }]);
      return h("div.alarm", {}, words(`The process of run ${run} ${title}`, advice(message)), buttons);
    },
  });
}

/** Show why the page cannot be updated. With no error, hide the banner. */
export function showConnection(error) {
  byId("offline").hidden = !error;
  render(byId("offline"), error?.message, () => error && [
    words("This page is not updating", [forPage(error.message), ". Text that you have typed is kept."]),
    error.code === "wrong-token" && h("button", { onclick: () => location.reload() }, "Reconnect"),
  ]);
}

const words = (title, advice) => h("p", {}, h("strong", {}, title), h("span", {}, advice));
