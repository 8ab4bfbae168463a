"""JupyterLab's kernels, started in the project's folder: `--ServerApp.kernel_manager_class` names this."""

import os
from pathlib import Path
from typing import Any

from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager

from toolmaze.report import NOTEBOOK_FOLDER, built_in


class KernelsInProject(AsyncMappingKernelManager):
    """So `runs/` is the same folder in every notebook, new ones too, as in the shell that started Jupyter."""

    async def start_kernel(self, *, path: Any = None, **options: Any) -> str:  # type: ignore[override]
        folder = Path(self.cwd_for_path(path or ""))  # type: ignore[no-untyped-call]
        options["env"] = {**(options.get("env") or os.environ), NOTEBOOK_FOLDER: str(folder)}
        options["cwd"] = str(built_in(folder) or self.root_dir)
        return await super().start_kernel(**options)
