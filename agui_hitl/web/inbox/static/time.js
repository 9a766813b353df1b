// Times, by the server's clock: it is the one that lets a request expire.

import { h } from "./dom.js";

const MINUTE = 60;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const SOON = 15 * MINUTE;
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const SHORT = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
const DATE_THIS_YEAR = new Intl.DateTimeFormat(undefined, SHORT);

let skew = 0;

export function setClock(dateHeader) {
  const difference = Date.parse(dateHeader) - Date.now();
  // The header has whole seconds and took a while to arrive.
  skew = Math.abs(difference) > 5000 ? difference : 0;
}

export const moment = (iso) => h("time", { datetime: iso }, DATE.format(new Date(iso)));

/** Without the year, if it is this one. */
export function shortMoment(iso) {
  const date = new Date(iso);
  const isThisYear = date.getFullYear() === new Date(Date.now() + skew).getFullYear();
  return isThisYear ? h("time", { datetime: iso }, DATE_THIS_YEAR.format(date)) : moment(iso);
}

export function countdown(iso) {
  const element = h("time.countdown", { datetime: iso, title: DATE.format(new Date(iso)) });
  tick(element);
  return element;
}

export const tickAll = () => document.querySelectorAll(".countdown").forEach(tick);

function tick(element) {
  const seconds = Math.floor((Date.parse(element.dateTime) - Date.now() - skew) / 1000);
  const text = seconds > 0 ? `${duration(seconds)} left` : "Time is up";
  if (element.textContent !== text) element.textContent = text;
  element.classList.toggle("soon", seconds < SOON);
}

function duration(seconds) {
  const whole = (unit, within = Infinity) => Math.floor((seconds % within) / unit);
  if (seconds >= 2 * DAY) return `${whole(DAY)} days`;
  if (seconds >= HOUR) return `${whole(HOUR)} h ${whole(MINUTE, HOUR)} min`;
  return seconds >= MINUTE ? `${whole(MINUTE)} min` : `${seconds} s`;
}
