// All that a reload must bring back. Pictures are data URLs of the canvas's size.

const MOST_UNDOS = 50;

export const model = {};
export const state = {
  prompt: null,
  batches: [], // {prompt, reading, seed, pictures}, the newest first
  current: null, // {picture, name, about}: what Understand and Change work on
  past: [],
  future: [],
};

export function restore() {
  Object.assign(state, JSON.parse(sessionStorage.getItem(model.id)));
}

export function keep() {
  try {
    sessionStorage.setItem(model.id, JSON.stringify(state));
  } catch (error) {
    if (error.name !== "QuotaExceededError" || !state.past.length) throw error;
    state.past.shift();
    keep();
  }
}

/** Every new picture can be undone, so opening one never loses an edit. */
export function adopt(current) {
  if (state.current && current.picture !== state.current.picture) {
    state.past = [...state.past, state.current].slice(-MOST_UNDOS);
    state.future = [];
  }
  state.current = current;
  keep();
}

export function step(from, to) {
  state[to].push(state.current);
  state.current = state[from].pop();
  keep();
}
