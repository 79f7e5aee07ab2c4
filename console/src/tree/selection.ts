import { Store } from "../store";

/** The ID of the tree's selected row. An action sets it to what it made, which may not be in the tree yet. */
export const selection = new Store("");
