# Runs `tidemark serve` from boot, as a scheduled task. Run it as an administrator.
param(
    [Parameter(Mandatory)] [string] $Program,
    [Parameter(Mandatory)] [string] $Config,
    [string] $User = 'NT AUTHORITY\NetworkService'
)
$ErrorActionPreference = 'Stop'

$Program = (Resolve-Path $Program).Path
$Config = (Resolve-Path $Config).Path
$log = Join-Path (Split-Path $Config) 'tidemark.log'

$action = New-ScheduledTaskAction -Execute $Program -Argument "serve --json --config `"$Config`" --log `"$log`""
$principal = New-ScheduledTaskPrincipal -UserId $User -LogonType ServiceAccount
# The second trigger starts it again within a minute if it has ended.
$triggers = (New-ScheduledTaskTrigger -AtStartup),
    (New-ScheduledTaskTrigger -Once -At (Get-Date) -RepetitionInterval (New-TimeSpan -Minutes 1))
$settings = New-ScheduledTaskSettingsSet -ExecutionTimeLimit ([TimeSpan]::Zero) -MultipleInstances IgnoreNew `
    -AllowStartIfOnBatteries -DontStopIfGoingOnBatteries

Register-ScheduledTask -TaskName tidemark -Action $action -Principal $principal -Trigger $triggers -Settings $settings -Force
Start-ScheduledTask -TaskName tidemark
