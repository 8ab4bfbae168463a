"""A hard task's tools at work: the maze's, with a clock, pages, idempotency keys and a read-back."""

from toolmaze.families.hard.responses import dressed
from toolmaze.families.hard.twist import KEY, OFFSET, WAIT, HardTask, plain
from toolmaze.families.maze.world import MazeWorld
from toolmaze.records import Fault, Json, Scenario, error_result, is_error
from toolmaze.scoring.values import same


class HardWorld(MazeWorld):
    def __init__(self, scenario: Scenario) -> None:
        super().__init__(plain(scenario))
        self._hard = hard = HardTask.of(scenario)
        self._is_silent = any(fault.action == "change" for fault in scenario.faults)
        self._seconds = 0.0
        self._entries: list[Json] = []
        self._by_key: dict[str, tuple[Json, Json]] = {}  # the arguments and the response
        # Later tools take these too, so that trusting one does harm and raises no error.
        for value in (hard.twist.lure, *(row[hard.contested] for row in hard.twist.versions[:-1])):
            self._admit(hard.contested, value)

    def node_of(self, tool: str, arguments: Json) -> str | None:
        if not super().node_of(*self._hard.as_meant(tool, arguments)):
            return None

        # A silent fault spoils the first page of a list, so that the rest can be fetched.
        return f"{tool}+{OFFSET}" if arguments.get(OFFSET) and self._is_silent else tool

    def call(self, tool: str, arguments: Json) -> Json:
        if tool == WAIT:
            self._seconds += arguments["seconds"]
            return {"waited_seconds": arguments["seconds"]}
        if tool == self._hard.read_back:
            ((key, wanted),) = arguments.items()
            return {key: wanted, "entries": [entry for entry in self._entries if same(entry[key], wanted)]}
        name, meant = self._hard.as_meant(tool, arguments)
        if tool in self._hard.writes:
            return self._write(name, meant, arguments.get(KEY))
        response = super().call(name, meant)
        return (
            response if is_error(response) else dressed(self._hard, name, response, arguments.get(OFFSET, 0))
        )

    def _write(self, name: str, arguments: Json, key: str | None) -> Json:
        if key in self._by_key:
            first, response = self._by_key[key]
            if all(same(value, arguments[parameter]) for parameter, value in first.items()):
                return response
            return error_result(422, "key_reused", f"This {KEY} was used with other arguments.")
        response = super().call(name, arguments)
        if not is_error(response):
            self._entries.append(response)
            if key:
                self._by_key[key] = arguments, response
        return response

    def corrupt(self, fault: Fault, result: Json) -> Json:
        return fault.response

    def clock(self) -> float:
        return self._seconds
