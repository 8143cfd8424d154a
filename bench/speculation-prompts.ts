export const EDIT_PROMPT = "";
export const PROSE_PROMPT = "";
