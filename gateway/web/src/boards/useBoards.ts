import { useMemo } from "preact/hooks";

import { useHub, useLive } from "../api/hub";
import { readBoards, type Board, type Tile } from "./model";

/** A change applies to the newest boards, not to those that were drawn: another browser may have changed them. */
export function useBoards() {
  const { client } = useHub();
  const stored = useLive((hub) => hub.state.boards);

  function change(edit: (boards: Board[]) => Board[]) {
    client.write("boards", edit(readBoards(client.snapshot.state.boards)));
  }

  function changeBoard(id: string, edit: (board: Board) => Board) {
    change((boards) => {
      if (!boards.some((board) => board.id === id)) throw new Error("This board has been deleted.");
      return boards.map((board) => (board.id === id ? edit(board) : board));
    });
  }

  function changeTiles(id: string, edit: (tiles: Tile[]) => Tile[]) {
    changeBoard(id, (board) => ({ ...board, tiles: edit(board.tiles) }));
  }

  return { boards: useMemo(() => readBoards(stored), [stored]), change, changeBoard, changeTiles };
}
