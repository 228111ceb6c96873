"""The report that the API returns, which can show itself."""

from warpsan.report.data import ReportData


class Report(ReportData):
    __slots__ = ()

    def __str__(self) -> str:
        from warpsan.report.forms.text_form import render

        return render(self)

    def _repr_html_(self) -> str:
        from warpsan.report.forms.notebook import render_html

        return render_html(self)
