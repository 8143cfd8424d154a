/** How checkpoints name the two tables that a config may tie. Whisper's output head is `proj_out`. */
export const HEAD_PREFIX = /^(language_model\.)?(lm_head|proj_out)\./;
export const EMBEDDING_PREFIX = /^((model|language_model|transformer|decoder)\.)*(embed_tokens|wte)\./;
