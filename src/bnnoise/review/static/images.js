// The pictures: the row's own, those that look most like it, and the small ones in the lists.

import { request } from "./api.js";
import { $, element, showText, whole } from "./dom.js";
import { labelOf } from "./reasons.js";
import { place } from "./state.js";

const ABSENT =
  "This image’s file is gone, or has changed since the audit. Skip the row, or put the file " +
  "back. If the images have moved, audit them again: your answers stay.";

export function showImage(card, classes) {
  const { name = "", source, likeness = "", similar = [] } = card.image ?? {};
  $("image").hidden = !card.image;
  $("picture").replaceChildren(source ? picture(source, card.row) : element("p", "", ABSENT));
  showText("file", name);
  $("alike").hidden = similar.length === 0;
  $("likeness").textContent = likeness;
  $("alike-rows").replaceChildren(
    ...similar.map(({ row, label }) => {
      const number = element("small", "", `row\u00a0${whole(row)}`);
      return element("li", "", thumbnail(row), labelOf(label, card, classes), " ", number);
    }),
  );
}

// Returns a frame at once, and fills it when the server has read the file.
export function thumbnail(row) {
  const frame = element("span", "thumbnail");
  request("image", { identity: place.identity, row }).then(({ source }) => {
    frame.append(source ? picture(source, row) : "No picture");
  });
  return frame;
}

function picture(source, row) {
  return Object.assign(element("img", ""), { src: source, alt: `The image of row ${whole(row)}` });
}
